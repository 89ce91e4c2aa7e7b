//===- GpuMemory.cpp - Uses a GPU's memory without throwing ---------------===//

#include "GpuMemory.h"
#include "../Runtime/Api.h"
#include "../Runtime/Device.h"

using namespace graft;
using graft::tuning::GpuMemory;

template <typename Action>
GraftStatus GpuMemory::use(Action action) {
  return runtime::report({}, [&] {
    if (!device) {
      runtime::Plan empty;
      empty.target = isSimulated ? artifact::Target::CudaSimulator
                                 : artifact::Target::Cuda;
      device = runtime::openCudaDevice(empty, 0);
    }
    runtime::DeviceScope scope(*device, GraftCall{});
    action();
  });
}

GraftStatus GpuMemory::allocate(size_t bytes, std::shared_ptr<void> &memory) {
  return use([&] { memory = runtime::allocateShared(device, bytes); });
}

GraftStatus GpuMemory::upload(void *to, const void *from, size_t bytes) {
  return bytes ? use([&] { device->upload(to, from, bytes); }) : GRAFT_OK;
}

GraftStatus GpuMemory::copy(void *to, void *from, size_t bytes) {
  return use([&] { device->copy(to, from, bytes); });
}

GraftStatus GpuMemory::download(void *to, void *from, size_t bytes) {
  return bytes ? use([&] { device->download(to, from, bytes); }) : GRAFT_OK;
}
