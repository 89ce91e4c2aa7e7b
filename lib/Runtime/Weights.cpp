//===- Weights.cpp - Binds a checkpoint to a program's state --------------===//

#include "Weights.h"
#include "Error.h"
#include "Types.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

using namespace graft::runtime;
using Argument = Signature::Argument;

/// DistributedDataParallel and torch.compile each add a step to the keys.
static std::string removeWrappers(std::string key) {
  const std::string compiled = "._orig_mod.", parallel = ".module.";
  key.insert(0, ".");
  for (size_t at = 0; (at = key.find(compiled, at)) != std::string::npos;)
    key.erase(at, compiled.size() - 1);
  while (key.compare(0, parallel.size(), parallel) == 0)
    key.erase(0, parallel.size() - 1);
  return key.substr(1);
}

static size_t countEdits(const std::string &from, const std::string &to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at)
      diagonal =
          std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1,
                                           diagonal + (letter != to[at - 1])}));
  }
  return row.back();
}

static std::string suggest(const std::string &key, const Checkpoint &among,
                           const std::set<std::string> &taken) {
  size_t best = key.size() * 2 / 3 + 1;
  std::string hint;
  for (const auto &[name, array] : among) {
    if (name.size() >= key.size() + best || taken.count(removeWrappers(name)))
      continue;
    if (size_t edits = countEdits(key, name); edits < best) {
      best = edits;
      hint = " (the nearest is '" + name + "')";
    }
  }
  return hint;
}

Weights::Weights(const Plan &program, int32_t ordinal, const std::string &path)
    : checkpoint(path.empty() ? Checkpoint() : openCheckpoint(path)),
      transfer(program, ordinal) {
  for (const auto &[key, array] : checkpoint)
    bareKeys.emplace(removeWrappers(key), key);
}

std::vector<std::string> Weights::findKeys(const Argument &argument,
                                           std::string &problem) const {
  std::vector<std::string> found;
  for (const auto *keys : {&argument.keys, &argument.otherKeys}) {
    std::copy_if(keys->begin(), keys->end(), std::back_inserter(found),
                 [&](const std::string &key) { return checkpoint.count(key); });
    if (!found.empty())
      break;
    for (const std::string &key : *keys) {
      auto [first, end] = bareKeys.equal_range(removeWrappers(key));
      if (first == end)
        continue;
      if (std::next(first) != end)
        problem = "could be '" + first->second + "' or '" +
                  std::next(first)->second + "'";
      found.push_back(first->second);
    }
    if (!found.empty())
      break;
  }
  return found;
}

/// Says why a checkpoint's tensor cannot stand for `wanted`, or nothing.
static std::string findMisfit(const Array &given, const Array &wanted) {
  if (given.sizes != wanted.sizes)
    return "has shape " + formatList(given.sizes.data(), given.sizes.size()) +
           ", but must have " +
           formatList(wanted.sizes.data(), wanted.sizes.size());
  if (given.dtype == wanted.dtype ||
      (isFloat(given.dtype) && isFloat(wanted.dtype)))
    return "";
  return "is " + nameDType(given.dtype) + ", but must be " +
         nameDType(wanted.dtype);
}

static bool haveSameValues(const Array &lhs, const Array &rhs, int32_t dtype) {
  auto view = [&](const Array &array) {
    return array.dtype == dtype ? array : array.copyAs(dtype);
  };
  Array left = view(lhs), right = view(rhs);
  return std::equal(left.data, left.data + left.getBytes(), right.data);
}

std::optional<Array> Weights::choose(const Plan &entry,
                                     const Argument &argument,
                                     std::string &problem) const {
  size_t number = argument.input.value_or(0);
  const artifact::InputT &input = *entry.inputs[number];
  std::vector<int64_t> sizes;
  sizes.reserve(argument.sizes.size());
  for (const std::string &size : argument.sizes)
    sizes.push_back(std::strtoll(size.c_str(), nullptr, 10));
  Array embedded = Array::describe(getInputType(entry, number), sizes);
  bool isEmbedded =
      !argument.persistent && input.initial.size() == embedded.getBytes();
  embedded.data = reinterpret_cast<const char *>(input.initial.data());
  std::vector<std::string> keys;
  if (!isEmbedded || input.written)
    keys = findKeys(argument, problem);
  if (keys.empty() && isEmbedded)
    return embedded.copyAs(embedded.dtype, argument.order);

  if (keys.empty())
    problem = "is missing";
  const Array *given = keys.empty() ? nullptr : &checkpoint.at(keys.front());
  for (const std::string &key : keys) {
    const Array &each = checkpoint.at(key);
    if (problem.empty())
      problem = findMisfit(each, embedded);
    if (problem.empty() && &each != given &&
        !haveSameValues(*given, each, embedded.dtype))
      problem = "is one tensor in the program, but '" + keys.front() +
                "' and '" + key + "' have different values";
  }
  if (!given || !problem.empty())
    return std::nullopt;
  bool isAligned = reinterpret_cast<uintptr_t>(given->data) %
                       getElementBytes(given->dtype) ==
                   0;
  if (given->dtype == embedded.dtype && isAligned && input.frozen &&
      !input.written &&
      std::is_sorted(argument.order.begin(), argument.order.end()))
    return *given;
  return given->copyAs(embedded.dtype, argument.order);
}

void Weights::bind(const Plan &entry, GraftTensor *inputs) {
  // Each costs a pass over the checkpoint's keys.
  constexpr size_t kMaxSuggestions = 50;
  std::vector<Argument> wanted = Signature(entry).arguments;
  wanted.erase(std::remove_if(wanted.begin(), wanted.end(),
                              [](const Argument &each) {
                                return !each.input || each.origin == "argument";
                              }),
               wanted.end());
  std::set<std::string> taken;
  for (const Argument &argument : wanted)
    for (const auto *keys : {&argument.keys, &argument.otherKeys})
      for (const std::string &key : *keys)
        taken.insert(removeWrappers(key));
  std::string problems;
  size_t count = 0;
  for (const Argument &argument : wanted) {
    if (state.count(argument.path))
      continue;
    std::string problem;
    if (std::optional<Array> array = choose(entry, argument, problem)) {
      state[argument.path] = transfer.upload(*array);
      continue;
    }
    problems += "\n  '" + argument.keys[0] + "' " + problem;
    if (findKeys(argument, problem).empty() && ++count <= kMaxSuggestions)
      problems += suggest(argument.keys[0], checkpoint, taken);
  }
  if (!problems.empty())
    fail(GRAFT_ERROR_FILE, "the weights do not fit:", problems);
  for (const Argument &argument : wanted)
    inputs[argument.input.value_or(0)] =
        state.at(argument.path).getTensor(transfer.getTensorDevice());
}
