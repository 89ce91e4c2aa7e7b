//===- GpuIdentity.cpp - Which GPU tuning would run on --------------------===//

#include "GpuIdentity.h"
#include "graft/Runtime/CudaDriver.h"

#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>

using namespace graft;

/// Calls a function of the driver, which is not found if the driver lacks it.
template <typename... Arguments>
static cuda::Result callDriver(void *driver, const char *name,
                               Arguments... arguments) {
  auto *function =
      reinterpret_cast<cuda::Result (*)(Arguments...)>(dlsym(driver, name));
  return function ? function(arguments...) : cuda::kNotFound;
}

llvm::Expected<tuning::GpuIdentity> tuning::identifyGpu() {
  // Values of CUdevice_attribute.
  constexpr int kMultiprocessors = 16, kMajor = 75, kMinor = 76;
  constexpr int kNameBytes = 256;
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver)
    return llvm::createStringError("libcuda.so.1 was not found");
  cuda::Result result = cuda::kSuccess;
  auto call = [&](const char *name, auto... arguments) {
    if (result == cuda::kSuccess)
      result = callDriver(driver, name, arguments...);
  };
  int device = 0, multiprocessors = 0, major = 0, minor = 0;
  char name[kNameBytes] = "";
  call("cuInit", 0u);
  call("cuDeviceGet", &device, 0);
  call("cuDeviceGetName", name, kNameBytes - 1, device);
  call("cuDeviceGetAttribute", &multiprocessors, kMultiprocessors, device);
  call("cuDeviceGetAttribute", &major, kMajor, device);
  call("cuDeviceGetAttribute", &minor, kMinor, device);
  if (result == cuda::kSuccess)
    return GpuIdentity{name, llvm::formatv("sm_{0}{1}", major, minor),
                       multiprocessors};
  const char *text = nullptr;
  callDriver(driver, "cuGetErrorString", result, &text);
  return llvm::createStringError(
      llvm::formatv("the driver finds none: {0} (CUDA error {1})",
                    text ? text : "unknown", result));
}
