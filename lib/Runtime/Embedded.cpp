//===- Embedded.cpp - The tensors that a program holds itself -------------===//

#include "Embedded.h"
#include "Types.h"

using namespace graft::artifact;
using namespace graft::runtime;

std::optional<Array> graft::runtime::findEmbedded(const ProgramFile &file,
                                                  const Plan &entry,
                                                  size_t input) {
  const InputT &declared = *entry.inputs[input];
  const std::vector<uint8_t> &bytes = declared.value < 0
                                          ? declared.initial
                                          : file.values[declared.value]->bytes;
  std::vector<int64_t> sizes;
  for (uint32_t size : entry.buffers[declared.buffer]->sizes) {
    if (entry.nodes[size].op() != Operator::Constant)
      return std::nullopt;
    sizes.push_back(entry.nodes[size].lhs());
  }
  Array array = Array::describe(getInputType(entry, input), sizes);
  if (bytes.size() == getElementBytes(array.dtype))
    array.strides.assign(sizes.size(), 0);
  if (bytes.size() != array.getBytes())
    return std::nullopt;
  array.data = reinterpret_cast<const char *>(bytes.data());
  return array;
}

std::string_view graft::runtime::expandEmbedded(const ProgramFile &file,
                                                const Plan &entry,
                                                size_t input) {
  std::optional<Array> array = findEmbedded(file, entry, input);
  if (!array)
    return {};
  size_t bytes = array->getCount() * getElementBytes(array->dtype);
  if (bytes == array->getBytes())
    return {array->data, bytes};
  std::scoped_lock lock(file.turn);
  std::shared_ptr<const void> &whole = file.expanded[entry.inputs[input].get()];
  if (!whole)
    whole = array->copyAs(array->dtype).owner;
  return {static_cast<const char *>(whole.get()), bytes};
}
