//===- Transfer.cpp - Moves arrays to a program's device and back ---------===//

#include "Transfer.h"

#include <algorithm>

using namespace graft::runtime;

Transfer::Transfer(const Plan &program, int32_t ordinal) {
  if (program.target != artifact::Target::Cpu)
    device = openCudaDevice(program, ordinal);
}

static Array allocateOnHost(Array layout) {
  Array bytes =
      Array::allocate(GRAFT_UINT8, {static_cast<int64_t>(layout.getBytes())});
  layout.data = bytes.data;
  layout.owner = bytes.owner;
  return layout;
}

Array Transfer::allocate(Array layout) const {
  if (!device)
    return allocateOnHost(std::move(layout));
  DeviceScope scope(*device, {});
  std::shared_ptr<void> memory = allocateShared(device, layout.getBytes());
  layout.data = static_cast<const char *>(memory.get());
  layout.owner = memory;
  return layout;
}

Array Transfer::upload(const Array &array) const {
  if (!device)
    return array;
  Array placed = allocate(array);
  overwrite(placed, array);
  return placed;
}

void Transfer::overwrite(const Array &placed, const Array &array) const {
  char *to = const_cast<char *>(placed.data);
  if (size_t bytes = array.getBytes(); !device) {
    std::copy_n(array.data, bytes, to);
  } else if (bytes) {
    DeviceScope scope(*device, {});
    device->upload(to, array.data, bytes);
  }
}

Array Transfer::download(const Array &array) const {
  if (!device)
    return array;
  Array fetched = allocateOnHost(array);
  DeviceScope scope(*device, {});
  if (size_t bytes = array.getBytes())
    device->download(const_cast<char *>(fetched.data),
                     const_cast<char *>(array.data), bytes);
  return fetched;
}
