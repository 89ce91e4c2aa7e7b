//===- GpuMemory.h - Uses a GPU's memory without throwing -------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_GPUMEMORY_H
#define GRAFT_LIB_TUNING_GPUMEMORY_H

#include "graft-c/Runtime.h"

#include <memory>

namespace graft::runtime {
class Device;
} // namespace graft::runtime

namespace graft::tuning {

/// The first GPU, which is opened when memory is first needed. Copies go on the
/// default stream. Failures are reported as the runtime's C API does.
class GpuMemory {
public:
  explicit GpuMemory(bool isSimulated) : isSimulated(isSimulated) {}

  /// The `device` of tensors in this memory.
  int32_t getTensorDevice() const { return isSimulated ? GRAFT_HOST : 0; }

  GraftStatus allocate(size_t bytes, std::shared_ptr<void> &memory);
  GraftStatus upload(void *to, const void *from, size_t bytes);
  GraftStatus copy(void *to, void *from, size_t bytes);
  GraftStatus download(void *to, void *from, size_t bytes);

private:
  template <typename Action>
  GraftStatus use(Action action);

  bool isSimulated;
  /// It keeps the GPU's context alive, which is slow to create.
  std::shared_ptr<runtime::Device> device;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_GPUMEMORY_H
