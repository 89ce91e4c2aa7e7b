//===- Weights.cpp - Binds a checkpoint to a program's state --------------===//

#include "Weights.h"
#include "Matching.h"
#include "Types.h"

#include <algorithm>

using namespace graft::runtime;
using Argument = Signature::Argument;

Weights::Weights(const Plan &program, int32_t ordinal, const std::string &path)
    : checkpoint(path.empty() ? Checkpoint() : openCheckpoint(path)),
      transfer(program, ordinal) {}

static std::map<std::string, std::string>
matchCheckpoint(const std::vector<StateTensor> &state,
                const Checkpoint &checkpoint) {
  Candidates given;
  for (const auto &[key, stored] : checkpoint)
    given[key] = {Candidate::Form::Dense, stored.type, stored.array.dtype,
                  stored.array.sizes};
  auto haveSameValues = [&](const std::string &lhs, const std::string &rhs,
                            int32_t dtype) {
    auto view = [&](const std::string &key) {
      const Array &array = checkpoint.at(key).array;
      return array.dtype == dtype ? array : array.copyAs(dtype);
    };
    Array left = view(lhs), right = view(rhs);
    return std::equal(left.data, left.data + left.getBytes(), right.data);
  };
  return matchWeights(state, given, haveSameValues);
}

/// The value that the program holds for an input, if it holds one.
static std::optional<Array> findEmbedded(const StateTensor &tensor,
                                         const graft::artifact::InputT &input) {
  Array embedded = Array::describe(tensor.dtype, tensor.sizes);
  if (input.initial.size() != embedded.getBytes())
    return std::nullopt;
  embedded.data = reinterpret_cast<const char *>(input.initial.data());
  return embedded;
}

/// Whether kernels can read the tensor in the file's own pages.
static bool canShare(const Array &given, const StateTensor &tensor,
                     const graft::artifact::InputT &input) {
  const std::vector<int64_t> &order = tensor.argument.order;
  bool isAligned =
      reinterpret_cast<uintptr_t>(given.data) % getElementBytes(given.dtype) ==
      0;
  return given.dtype == tensor.dtype && isAligned && input.frozen &&
         !tensor.isWritten && std::is_sorted(order.begin(), order.end());
}

void Weights::bind(const Plan &first, const Plan &entry, GraftTensor *inputs) {
  std::map<std::string, Argument> own;
  for (const Argument &argument : Signature(entry).arguments)
    if (argument.input && argument.origin != "argument")
      own.emplace(argument.path, argument);
  auto getInput = [&](const StateTensor &tensor) -> const artifact::InputT & {
    return *entry.inputs[tensor.argument.input.value()];
  };

  // A checkpoint may lack what only other entry points use.
  std::vector<StateTensor> tensors = listState(first);
  for (StateTensor &tensor : tensors) {
    const std::string &path = tensor.argument.path;
    tensor.isSought = own.count(path) && !state.count(path);
    if (!tensor.isSought)
      continue;
    tensor.argument = own.at(path);
    tensor.hasValue = findEmbedded(tensor, getInput(tensor)).has_value();
  }
  std::map<std::string, std::string> keys =
      matchCheckpoint(tensors, checkpoint);

  for (const StateTensor &tensor : tensors) {
    if (!tensor.isSought)
      continue;
    const Argument &argument = tensor.argument;
    bool isGiven = keys.count(argument.path);
    Array array = isGiven ? checkpoint.at(keys.at(argument.path)).array
                          : findEmbedded(tensor, getInput(tensor)).value();
    if (!isGiven || !canShare(array, tensor, getInput(tensor)))
      array = array.copyAs(tensor.dtype, argument.order);
    state[argument.path] = transfer.upload(array);
  }
  for (const auto &[path, argument] : own)
    inputs[argument.input.value()] =
        state.at(path).getTensor(transfer.getTensorDevice());
}
