//===- Matching.cpp - Which key of a checkpoint holds what ----------------===//

#include "Matching.h"
#include "Error.h"
#include "Files/Array.h"
#include "Types.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

using namespace graft::runtime;
using Argument = Signature::Argument;
using Form = Candidate::Form;

static StateTensor describeState(const Plan &entry, const Argument &argument) {
  StateTensor tensor{argument, kUnknownType, {}};
  if (!argument.input)
    return tensor;
  tensor.dtype = getInputType(entry, *argument.input);
  for (const std::string &size : argument.sizes)
    tensor.sizes.push_back(std::strtoll(size.c_str(), nullptr, 10));
  return tensor;
}

std::vector<StateTensor> graft::runtime::listState(const Plan &first) {
  std::vector<StateTensor> state;
  std::map<std::string, size_t> positions;
  std::set<std::string> written;
  auto add = [&](const Plan &entry) {
    Signature signature(entry);
    for (const Argument &argument : signature.arguments) {
      if (argument.origin == "argument")
        continue;
      auto [at, isNew] = positions.emplace(argument.path, state.size());
      // The entry point that makes most use of a tensor knows most about it.
      if (isNew)
        state.push_back(describeState(entry, argument));
      else if (argument.input || state[at->second].argument.kind == "dropped")
        state[at->second] = describeState(entry, argument);
      if (argument.input && entry.inputs[*argument.input]->written)
        written.insert(argument.path);
    }
    for (const Signature::Result &result : signature.results)
      if (result.kind == "write")
        written.insert(signature.arguments.at(result.number).path);
  };
  add(first);
  for (const auto &other : first.others)
    add(*other);
  for (StateTensor &tensor : state)
    tensor.isWritten = written.count(tensor.argument.path);
  return state;
}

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

/// Says why what a key holds cannot stand for `wanted`, or nothing.
static std::string findMisfit(const Candidate &given,
                              const StateTensor &wanted) {
  if (given.form == Form::Dict || given.form == Form::Other)
    return "is of type " + given.type + ", but must be a tensor";
  if (given.form == Form::Dataless)
    return "is no tensor with data";
  // No kernel reads it, so only PyTorch can judge it.
  if (!wanted.argument.input)
    return "";
  if (given.form == Form::Sparse)
    return "is sparse or nested, but must be a dense tensor";
  if (given.sizes != wanted.sizes)
    return "has shape " + formatList(given.sizes.data(), given.sizes.size()) +
           ", but must have " +
           formatList(wanted.sizes.data(), wanted.sizes.size());
  // An 8-bit float is not converted, since its scale lies under some other key.
  if (given.dtype == wanted.dtype ||
      (isFloat(given.dtype) && isFloat(wanted.dtype)))
    return "";
  return "is " +
         (given.dtype == kUnknownType ? given.type : nameDType(given.dtype)) +
         ", but must be " + nameDType(wanted.dtype);
}

namespace {
class Matcher {
public:
  Matcher(const std::vector<StateTensor> &state, const Candidates &given,
          const SameValues &haveSameValues);

  void match(const StateTensor &tensor);
  /// Whether the checkpoint has a key for each tensor that needs one.
  bool covers(const std::vector<StateTensor> &state);
  std::map<std::string, std::string> finish();

private:
  /// The checkpoint's keys for a tensor, of the first kind that it has any of.
  std::vector<std::string> findKeys(const Argument &argument);
  void check(const StateTensor &tensor, const std::vector<std::string> &keys);
  std::string suggest(const std::string &key) const;
  void complain(const std::string &key, const std::string &problem) {
    problems.push_back("'" + key + "' " + problem);
  }

  const Candidates &given;
  const SameValues &haveSameValues;
  /// The checkpoint's keys, by what they are without the wrappers' prefixes.
  std::multimap<std::string, std::string> bareKeys;
  /// Those that name nothing in the program.
  std::vector<std::string> spareKeys;
  std::map<std::string, std::string> found;
  std::vector<std::string> problems;
  size_t numMissing = 0;
};
} // namespace

Matcher::Matcher(const std::vector<StateTensor> &state, const Candidates &given,
                 const SameValues &haveSameValues)
    : given(given), haveSameValues(haveSameValues) {
  std::set<std::string> taken;
  for (const StateTensor &tensor : state)
    for (const auto *keys : {&tensor.argument.keys, &tensor.argument.otherKeys})
      for (const std::string &key : *keys)
        taken.insert(removeWrappers(key));
  for (const auto &[key, candidate] : given)
    if (!taken.count(bareKeys.emplace(removeWrappers(key), key)->first))
      spareKeys.push_back(key);
}

std::vector<std::string> Matcher::findKeys(const Argument &argument) {
  std::vector<std::string> keys;
  for (const auto *names : {&argument.keys, &argument.otherKeys}) {
    std::copy_if(names->begin(), names->end(), std::back_inserter(keys),
                 [&](const std::string &name) { return given.count(name); });
    if (!keys.empty())
      break;
    for (const std::string &name : *names) {
      auto [first, end] = bareKeys.equal_range(removeWrappers(name));
      if (first == end)
        continue;
      if (std::next(first) != end)
        complain(argument.keys[0], "could be '" + first->second + "' or '" +
                                       std::next(first)->second + "'");
      keys.push_back(first->second);
    }
    if (!keys.empty())
      break;
  }
  return keys;
}

void Matcher::check(const StateTensor &tensor,
                    const std::vector<std::string> &keys) {
  size_t before = problems.size();
  for (const std::string &key : keys)
    if (std::string misfit = findMisfit(given.at(key), tensor); !misfit.empty())
      complain(key, misfit);
  if (problems.size() != before || !tensor.argument.input)
    return;
  for (const std::string &key : keys)
    if (key != keys[0] && !haveSameValues(keys[0], key, tensor.dtype))
      complain(keys[0], "and '" + key +
                            "' have different values, but are one tensor in "
                            "the program");
}

std::string Matcher::suggest(const std::string &key) const {
  // Two thirds of the longer key may differ, which leaves room for a prefix.
  size_t best = key.size() * 2 + 1;
  std::string hint;
  for (const std::string &spare : spareKeys) {
    if (spare.size() >= key.size() + best)
      continue;
    size_t edits = countEdits(key, spare);
    if (edits < best && edits * 3 <= std::max(key.size(), spare.size()) * 2) {
      best = edits;
      hint = " (the nearest is '" + spare + "')";
    }
  }
  return hint;
}

static bool isWeight(const StateTensor &tensor) {
  return tensor.argument.persistent && tensor.argument.kind != "dropped";
}

bool Matcher::covers(const std::vector<StateTensor> &state) {
  return std::all_of(state.begin(), state.end(), [&](const StateTensor &each) {
    return !each.isSought || !isWeight(each) ||
           !findKeys(each.argument).empty();
  });
}

void Matcher::match(const StateTensor &tensor) {
  // Each costs a pass over the checkpoint's keys.
  constexpr size_t kMaxSuggestions = 50;
  const Argument &argument = tensor.argument;
  bool isUsed = argument.kind != "dropped";
  bool isRequired = isUsed && (argument.persistent || !tensor.hasValue);
  // A program's own state dict has what calls write, even if it doesn't
  // persist.
  if (!isRequired && !argument.persistent && !tensor.isWritten)
    return;
  const std::string &name = argument.keys[0];
  if (std::vector<std::string> keys = findKeys(argument); !keys.empty()) {
    found[argument.path] = keys[0];
    check(tensor, keys);
  } else if (isRequired && argument.persistent) {
    complain(name, "is missing" +
                       (++numMissing <= kMaxSuggestions ? suggest(name) : ""));
  } else if (isRequired) {
    std::string what = argument.origin == "buffer" ? "a non-persistent buffer"
                                                   : "a plain tensor";
    complain(name, "is " + what +
                       ", which no checkpoint holds, and it had no value when "
                       "it was traced; add it to the weights under that key, "
                       "or from Python pass a module in which it has one");
  }
}

std::map<std::string, std::string> Matcher::finish() {
  if (problems.empty())
    return std::move(found);
  // A training checkpoint keeps its state dict beside the optimizer's.
  auto inner = std::find_if(given.begin(), given.end(), [](const auto &each) {
    return each.second.form == Form::Dict;
  });
  if (found.empty() && inner != given.end())
    complain(inner->first,
             "is a dict; if that is the state dict, pass it alone");
  std::string lines;
  for (const std::string &problem : problems)
    lines += "\n  " + problem;
  fail(GRAFT_ERROR_FILE, "the weights do not fit:", lines);
}

/// The state as the module at `prefix` names it, if that holds every weight.
static std::optional<std::vector<StateTensor>>
enterModule(std::vector<StateTensor> state, const std::string &prefix) {
  auto strip = [&](const std::vector<std::string> &keys) {
    std::vector<std::string> inner;
    for (const std::string &key : keys)
      if (key.compare(0, prefix.size(), prefix) == 0)
        inner.push_back(key.substr(prefix.size()));
    return inner;
  };
  for (StateTensor &tensor : state) {
    Argument &argument = tensor.argument;
    if (std::vector<std::string> keys = strip(argument.keys); !keys.empty()) {
      argument.keys = std::move(keys);
      argument.otherKeys = strip(argument.otherKeys);
    } else if (isWeight(tensor)) {
      return std::nullopt;
    } else {
      // The inner module may have another tensor of that name.
      tensor.isSought &= !argument.persistent && !tensor.hasValue;
    }
  }
  return state;
}

/// The traced module may only wrap the one whose checkpoint this is. Gives the
/// state with the keys of whichever module the checkpoint covers.
static std::vector<StateTensor> unwrap(const std::vector<StateTensor> &state,
                                       const Candidates &given,
                                       const SameValues &haveSameValues) {
  auto isCovered = [&](const std::vector<StateTensor> &tensors) {
    return Matcher(tensors, given, haveSameValues).covers(tensors);
  };
  if (isCovered(state))
    return state;
  std::set<std::string> prefixes;
  for (const std::string &key :
       std::find_if(state.begin(), state.end(), isWeight)->argument.keys)
    for (size_t at = 0; (at = key.find('.', at)) != std::string::npos;)
      prefixes.insert(key.substr(0, ++at));
  std::vector<StateTensor> chosen = state;
  std::string name;
  for (const std::string &prefix : prefixes) {
    auto inner = enterModule(state, prefix);
    if (!inner || !isCovered(*inner))
      continue;
    std::string module = prefix.substr(0, prefix.size() - 1);
    // Keys are matched without some steps anyway, so these two are one choice.
    if (!name.empty() && prefix.rfind(name + ".", 0) == 0 &&
        removeWrappers(prefix.substr(name.size() + 1)).empty())
      continue;
    if (!name.empty())
      fail(GRAFT_ERROR_FILE, "the weights could be those of '", name,
           "' or of '", module, "'; add that prefix to their keys");
    chosen = std::move(*inner);
    name = module;
  }
  return chosen;
}

std::map<std::string, std::string>
graft::runtime::matchWeights(const std::vector<StateTensor> &state,
                             const Candidates &given,
                             const SameValues &haveSameValues) {
  std::vector<StateTensor> named = unwrap(state, given, haveSameValues);
  Matcher matcher(named, given, haveSameValues);
  for (const StateTensor &tensor : named)
    if (tensor.isSought)
      matcher.match(tensor);
  return matcher.finish();
}
