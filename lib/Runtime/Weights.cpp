//===- Weights.cpp - Binds a checkpoint to a program's state --------------===//

#include "Weights.h"
#include "Embedded.h"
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

/// Whether kernels can read the tensor in the file's own pages.
static bool canShare(const Array &given, const StateTensor &tensor) {
  const std::vector<int64_t> &order = tensor.argument.order;
  bool isAligned =
      reinterpret_cast<uintptr_t>(given.data) % getElementBytes(given.dtype) ==
      0;
  return given.dtype == tensor.dtype && isAligned && !tensor.isWritten &&
         std::is_sorted(order.begin(), order.end());
}

void Weights::open(const ProgramFile &file) {
  if (checksum == file.checksum)
    return;
  if (checkpoint.count(kProgramKey))
    packed = PackedWeights(file, checkpoint);
  declared = listState(file);
  checksum = file.checksum;
}

void Weights::add(const StateTensor &tensor, const Array &value, bool canMap) {
  const Argument &argument = tensor.argument;
  Array &placed = state[argument.path] =
      transfer.upload(canMap && canShare(value, tensor)
                          ? value
                          : value.copyAs(tensor.dtype, argument.order));
  if (tensor.isWritten)
    written.push_back({placed, value, argument.order});
}

/// A program may be destroyed before its weights are reset.
static Array detach(Array embedded) {
  auto bytes = std::make_shared<std::string>(
      embedded.data, embedded.data + embedded.getBytes());
  embedded.data = bytes->data();
  embedded.owner = bytes;
  return embedded;
}

void Weights::bind(const ProgramFile &first, const Plan &entry,
                   GraftTensor *inputs) {
  open(first);
  std::map<std::string, Argument> own;
  for (const Argument &argument : Signature(entry).arguments)
    if (argument.input && argument.origin != "argument")
      own.emplace(argument.path, argument);
  std::vector<bool> isRead = findBuffersOfCalls(entry);
  auto isPacked = [&](const Argument &argument) {
    const artifact::InputT &input = *entry.inputs[argument.input.value()];
    return packed && input.frozen && !isRead[input.buffer];
  };

  // A checkpoint may lack what only other entry points use.
  std::vector<StateTensor> tensors = declared;
  for (StateTensor &tensor : tensors) {
    auto found = own.find(tensor.argument.path);
    tensor.isSought = found != own.end() && !state.count(found->first);
    if (!tensor.isSought)
      continue;
    tensor.argument = found->second;
    tensor.isSought = !isPacked(tensor.argument);
    if (!tensor.isSought)
      absent.try_emplace(found->first,
                         Array::describe(tensor.dtype, tensor.sizes));
    tensor.hasValue =
        findEmbedded(first, entry, tensor.argument.input.value()).has_value();
  }
  std::map<std::string, std::string> keys =
      matchCheckpoint(tensors, checkpoint);

  for (const StateTensor &tensor : tensors) {
    if (!tensor.isSought)
      continue;
    size_t input = tensor.argument.input.value();
    if (auto key = keys.find(tensor.argument.path); key != keys.end())
      add(tensor, checkpoint.at(key->second).array,
          entry.inputs[input]->frozen);
    else
      add(tensor, detach(findEmbedded(first, entry, input).value()),
          /*canMap=*/false);
  }
  for (const auto &[path, argument] : own) {
    GraftTensor &input = inputs[argument.input.value()];
    input = (state.count(path) ? state : absent)
                .at(path)
                .getTensor(transfer.getTensorDevice());
    if (isPacked(argument)) {
      input.data = &*packed;
      input.device = GRAFT_PACKED;
    }
  }
}

void Weights::reset() {
  for (const auto &[placed, initial, order] : written) {
    if (transfer.isHost() && initial.isBlank())
      placed.discardPages();
    else
      transfer.overwrite(placed, initial.copyAs(placed.dtype, order));
  }
}
