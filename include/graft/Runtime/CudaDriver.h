//===- CudaDriver.h - The part of the driver API that is used ---*- C++ -*-===//
//
// Declared here so that building needs no CUDA toolkit. The real driver and the
// simulator fill the same table.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_RUNTIME_CUDADRIVER_H
#define GRAFT_RUNTIME_CUDADRIVER_H

#include <cstddef>
#include <cstdint>

namespace graft::cuda {

using Result = int;
using Context = struct CUctx_st *;
using Module = struct CUmod_st *;
using Function = struct CUfunc_st *;
using Stream = struct CUstream_st *;
/// A CUdeviceptr, which every 64-bit ABI passes as it does a pointer.
using Pointer = void *;

inline constexpr Result kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2,
                        kNoDevice = 100, kInvalidDevice = 101,
                        kInvalidImage = 200, kInvalidContext = 201,
                        kNoBinaryForGpu = 209, kNotFound = 500,
                        kLaunchFailed = 719;
inline constexpr unsigned kHostAllocDeviceMap = 2;

// X(member, symbol, parameters)
#define GRAFT_CUDA_DRIVER(X)                                                   \
  X(init, "cuInit", (unsigned))                                                \
  X(getErrorString, "cuGetErrorString", (Result, const char **))               \
  X(getDevice, "cuDeviceGet", (int *, int))                                    \
  X(retainContext, "cuDevicePrimaryCtxRetain", (Context *, int))               \
  X(releaseContext, "cuDevicePrimaryCtxRelease_v2", (int))                     \
  X(pushContext, "cuCtxPushCurrent_v2", (Context))                             \
  X(popContext, "cuCtxPopCurrent_v2", (Context *))                             \
  X(synchronizeContext, "cuCtxSynchronize", ())                                \
  X(loadModule, "cuModuleLoadData", (Module *, const void *))                  \
  X(unloadModule, "cuModuleUnload", (Module))                                  \
  X(getFunction, "cuModuleGetFunction", (Function *, Module, const char *))    \
  X(allocate, "cuMemAlloc_v2", (Pointer *, size_t))                            \
  X(free, "cuMemFree_v2", (Pointer))                                           \
  X(allocateHost, "cuMemHostAlloc", (void **, size_t, unsigned))               \
  X(freeHost, "cuMemFreeHost", (void *))                                       \
  X(copyToHost, "cuMemcpyDtoHAsync_v2", (void *, Pointer, size_t, Stream))     \
  X(synchronizeStream, "cuStreamSynchronize", (Stream))                        \
  X(launch, "cuLaunchKernel",                                                  \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,     \
     unsigned, Stream, void **, void **))

/// Memory that a kernel may use.
struct Range {
  const void *begin;
  size_t bytes;
  bool writable;
};

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define GRAFT_DECLARE(name, symbol, list) Result(*name) list = nullptr;
  GRAFT_CUDA_DRIVER(GRAFT_DECLARE)
#undef GRAFT_DECLARE

  /// Only the simulator has this. It confines this thread's next launch.
  void (*confineLaunch)(const Range *ranges, size_t count) = nullptr;
};

/// The simulator's library exports a `void(Driver *)` of this name.
inline constexpr const char *kSimulatorEntry = "graftSimulatorFillDriver";

} // namespace graft::cuda

#endif // GRAFT_RUNTIME_CUDADRIVER_H
