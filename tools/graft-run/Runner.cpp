//===- Runner.cpp - Calls one entry point on arrays -----------------------===//

#include "Runner.h"
#include "Delegates.h"
#include "Error.h"
#include "Types.h"

#include <algorithm>

using namespace graft::runtime;
using Argument = Signature::Argument;

static Array toArray(const GraftTensor &tensor) {
  return {tensor.dtype,
          {tensor.sizes, tensor.sizes + tensor.rank},
          {tensor.strides, tensor.strides + tensor.rank},
          static_cast<const char *>(tensor.data),
          nullptr};
}

Runner::Runner(const ProgramFile &first,
               const std::shared_ptr<const Plan> &entry, Weights &weights,
               const std::vector<NamedArray> &given, int32_t threads,
               int64_t seed)
    : entry(entry), signature(*entry), transfer(*entry, 0),
      inputs(entry->inputs.size()), reported(entry->reported.size()) {
  weights.bind(first, *entry, inputs.data());
  bindArguments(given);
  bindSeed(seed);
  call.inputs = inputs.data();
  call.numInputs = inputs.size();
  call.reportedSizes = reported.data();
  call.threads = threads;
  call.user = this;
  call.allocateResult = [](void *user, size_t position, GraftTensor *layout) {
    auto &self = *static_cast<Runner *>(user);
    Array wanted = toArray(*layout), &output = self.outputs[position];
    if (!output.data || output.sizes != wanted.sizes)
      output = self.transfer.allocate(wanted);
    layout->data = const_cast<char *>(output.data);
    return GRAFT_OK;
  };
  instance.emplace(entry, 0, call, loadDelegates(*entry), nullptr);
}

void Runner::bindArguments(const std::vector<NamedArray> &given) {
  std::vector<const Argument *> open;
  std::string names;
  for (const Argument &each : signature.arguments) {
    if (!each.input || each.origin != "argument" || each.isSeed)
      continue;
    names += (open.empty() ? "" : ", ") + each.path;
    open.push_back(&each);
  }
  if (given.size() != open.size())
    fail(GRAFT_ERROR_ARGUMENT, "the program takes ", open.size(), " inputs (",
         names, "), but was given ", given.size());
  std::vector<NamedArray> ordered;
  for (bool isNamed : {true, false})
    std::copy_if(
        given.begin(), given.end(), std::back_inserter(ordered),
        [&](const auto &each) { return each.first.empty() != isNamed; });
  for (const NamedArray &each : ordered) {
    auto found = std::find_if(open.begin(), open.end(), [&](auto *argument) {
      return each.first.empty() || argument->path == each.first;
    });
    if (found == open.end())
      fail(GRAFT_ERROR_ARGUMENT, "'", each.first,
           "' is given twice, or is none of the inputs (", names, ")");
    const Argument &argument = **found;
    open.erase(found);
    // NumPy has no bfloat16, so float32 stands for it.
    size_t input = argument.input.value_or(0);
    bool narrows = each.second.dtype == GRAFT_FLOAT32 &&
                   getInputType(*entry, input) == GRAFT_BFLOAT16;
    Array &array = arguments[input] = each.second.copyAs(
        narrows ? GRAFT_BFLOAT16 : each.second.dtype, argument.order);
    bool isScalar = argument.kind == "scalar";
    if (!isScalar)
      array = transfer.upload(array);
    inputs[input] =
        array.getTensor(isScalar ? GRAFT_HOST : transfer.getTensorDevice());
  }
}

void Runner::bindSeed(int64_t seed) {
  for (const Argument &each : signature.arguments) {
    if (!each.isSeed || !each.input)
      continue;
    Array number = Array::describe(GRAFT_INT64, {});
    number.data = reinterpret_cast<const char *>(&seed);
    Array &array = arguments[*each.input] =
        transfer.upload(number.copyAs(GRAFT_INT64));
    inputs[*each.input] = array.getTensor(transfer.getTensorDevice());
  }
}

void Runner::run() {
  instance->run(call);
  instance->check();
}

Array Runner::getTensor(const Signature::Result &rule) const {
  if (rule.kind == "computed")
    return outputs.at(rule.number);
  Array owner = rule.kind == "repeat"
                    ? getTensor(signature.results.at(rule.number))
                    : toArray(inputs.at(
                          signature.arguments.at(rule.number).input.value()));
  if (!rule.view)
    return owner;
  auto evaluate = [&](const std::vector<size_t> &numbers) {
    std::vector<int64_t> values(numbers.size());
    std::transform(numbers.begin(), numbers.end(), values.begin(),
                   [&](size_t number) { return reported.at(number); });
    return values;
  };
  owner.sizes = evaluate(rule.view->sizes);
  owner.strides = evaluate(rule.view->strides);
  owner.data += reported.at(rule.view->offset) * getElementBytes(owner.dtype);
  return owner;
}

std::vector<NamedOutcome> Runner::getResults() const {
  std::vector<NamedOutcome> results, writes;
  for (const Signature::Result &rule : signature.results) {
    std::string label = "result" + std::to_string(results.size());
    if (rule.kind == "write") {
      if (signature.arguments.at(rule.number).origin == "argument")
        writes.emplace_back("written" + std::to_string(writes.size()),
                            transfer.download(getTensor(rule)));
    } else if (rule.kind == "constant" || rule.kind == "none") {
      results.emplace_back(label, rule.kind == "none" ? "None" : rule.constant);
    } else if (rule.kind == "size") {
      Array size = Array::describe(GRAFT_INT64, {});
      size.data = reinterpret_cast<const char *>(&reported.at(rule.number));
      results.emplace_back(label, size);
    } else {
      results.emplace_back(label, transfer.download(getTensor(rule)));
    }
  }
  results.insert(results.end(), writes.begin(), writes.end());
  return results;
}
