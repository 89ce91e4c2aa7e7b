//===- PackedWeights.cpp - An initializer's results, from a file ----------===//

#include "PackedWeights.h"
#include "Error.h"
#include "Types.h"

#include <cstring>
#include <numeric>
#include <set>

using namespace graft::artifact;
using namespace graft::runtime;

std::vector<std::string> graft::runtime::nameConstants(const Plan &entry) {
  // A longer one would not repay the trouble, so other entry points go without.
  constexpr size_t kMaxLength = 2048;
  std::vector<std::string> names(entry.buffers.size());
  for (const auto &input : entry.inputs)
    names[input->buffer] = input->label;
  for (const auto &step : entry.initializer) {
    const LaunchT &launch = *step->action.AsLaunch();
    std::string name = entry.kernels[launch.kernel];
    bool isNamed = true;
    for (size_t input = 0; input + 1 < launch.buffers.size(); ++input) {
      const std::string &part = names[launch.buffers[input]];
      isNamed &= !part.empty();
      name += " " + std::to_string(part.size()) + ":" + part;
    }
    uint32_t result = launch.buffers.back();
    names[result] = isNamed && name.size() <= kMaxLength
                        ? name
                        : "#" + std::to_string(result) + " " + entry.name;
  }
  return names;
}

std::map<std::string, PackedConstant>
graft::runtime::listConstants(const ProgramFile &file) {
  std::map<std::string, PackedConstant> constants;
  std::set<std::string> seen;
  for (const Plan *entry : file.getEntries()) {
    std::vector<std::string> names = nameConstants(*entry);
    std::vector<bool> isRead = findBuffersOfCalls(*entry);
    for (size_t step = 0; step < entry->initializer.size(); ++step) {
      uint32_t result =
          entry->initializer[step]->action.AsLaunch()->buffers.back();
      if (isRead[result] && seen.insert(names[result]).second)
        constants["graft:" + entry->name + ":" + std::to_string(step)] = {
            entry, step, names[result]};
    }
  }
  return constants;
}

/// Kernels read a panel fastest if it starts a cache line.
static bool isAligned(const Array &array) {
  constexpr size_t kCacheLine = 64;
  size_t wanted = std::gcd(array.getBytes(), kCacheLine);
  return reinterpret_cast<uintptr_t>(array.data) % wanted == 0;
}

PackedWeights::PackedWeights(const ProgramFile &file,
                             const Checkpoint &checkpoint) {
  auto getArray = [&](const std::string &key) -> const Array & {
    auto found = checkpoint.find(key);
    if (found == checkpoint.end() || found->second.array.dtype == kUnknownType)
      fail(GRAFT_ERROR_FILE, "the saved weights are damaged: they lack '", key,
           "'");
    return found->second.array;
  };
  if (const Array &mark = getArray(kProgramKey);
      mark.getBytes() != sizeof(file.checksum) ||
      std::memcmp(mark.data, &file.checksum, sizeof(file.checksum)) != 0)
    fail(GRAFT_ERROR_FILE,
         "these weights were saved by another program, or by another build of "
         "this one, and fit only its kernels; pass the model's own checkpoint, "
         "or the weights that were saved with this program");
  for (const auto &[key, constant] : listConstants(file)) {
    const Array &array = getArray(key);
    constants[constant.name] = {
        key, isAligned(array) ? array : array.copyAs(array.dtype)};
  }
}

const PackedWeights *PackedWeights::find(const Plan &entry,
                                         const GraftCall &call) {
  for (size_t input = 0; input < entry.inputs.size(); ++input)
    if (entry.inputs[input]->frozen &&
        call.inputs[input].device == GRAFT_PACKED)
      return static_cast<const PackedWeights *>(call.inputs[input].data);
  return nullptr;
}

const Array &PackedWeights::get(const std::string &name,
                                const GraftTensor &wanted) const {
  auto found = constants.find(name);
  if (found == constants.end())
    fail(GRAFT_ERROR_ARGUMENT, "the inputs were bound for another program");
  const auto &[key, array] = found->second;
  if (array.dtype != wanted.dtype ||
      !std::equal(array.sizes.begin(), array.sizes.end(), wanted.sizes,
                  wanted.sizes + wanted.rank))
    fail(GRAFT_ERROR_FILE, "the saved weights are damaged: '", key,
         "' must be ", nameDType(wanted.dtype), " ",
         formatList(wanted.sizes, wanted.rank));
  return array;
}
