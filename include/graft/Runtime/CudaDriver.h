//===- CudaDriver.h - The part of the driver API that is used ---*- C++ -*-===//
//
// Declared here so that building needs no CUDA toolkit. The real driver and the
// simulator fill the same table.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_RUNTIME_CUDADRIVER_H
#define GRAFT_RUNTIME_CUDADRIVER_H

#include <array>
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace graft::cuda {

using Result = int;
using Context = CUctx_st *;
using Module = CUmod_st *;
using Function = CUfunc_st *;
using Stream = CUstream_st *;
using Event = CUevent_st *;
using Graph = CUgraph_st *;
using GraphExec = CUgraphExec_st *;
/// A CUdeviceptr, which every 64-bit ABI passes as it does a pointer.
using Pointer = void *;

inline constexpr Result kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2,
                        kInvalidDevice = 101, kInvalidImage = 200,
                        kInvalidContext = 201, kInvalidSource = 300,
                        kNotFound = 500, kIllegalState = 401,
                        kLaunchFailed = 719, kCaptureUnsupported = 900,
                        kCaptureInvalidated = 901;
inline constexpr unsigned kHostAllocDeviceMap = 2, kStreamNonBlocking = 1,
                          kEventDisableTiming = 2;
inline constexpr int kMaxDynamicSharedBytes = 8;
inline constexpr int kCaptureGlobal = 0, kCaptureThreadLocal = 1,
                     kCaptureRelaxed = 2;
/// In each thread, this handle names another stream.
inline constexpr uintptr_t kStreamPerThread = 2;
/// A kernel must ask for more shared memory than this.
inline constexpr unsigned kDefaultSharedBytes = 48 << 10;

/// The launch attribute that asks for programmatic dependent launch.
inline constexpr int kProgrammaticSerialization = 6;
/// The driver of CUDA 12.3, which can capture such a launch.
inline constexpr int kFirstToOverlapInGraphs = 12030;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

// X(member, symbol, parameters)
#define GRAFT_CUDA_DRIVER(X)                                                   \
  X(init, cuInit, (unsigned))                                                  \
  X(getVersion, cuDriverGetVersion, (int *))                                   \
  X(getErrorString, cuGetErrorString, (Result, const char **))                 \
  X(getDevice, cuDeviceGet, (int *, int))                                      \
  X(retainContext, cuDevicePrimaryCtxRetain, (Context *, int))                 \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2, (int))                       \
  X(pushContext, cuCtxPushCurrent_v2, (Context))                               \
  X(popContext, cuCtxPopCurrent_v2, (Context *))                               \
  X(loadModule, cuModuleLoadData, (Module *, const void *))                    \
  X(unloadModule, cuModuleUnload, (Module))                                    \
  X(getFunction, cuModuleGetFunction, (Function *, Module, const char *))      \
  X(setFunctionAttribute, cuFuncSetAttribute, (Function, int, int))            \
  X(allocate, cuMemAlloc_v2, (Pointer *, size_t))                              \
  X(free, cuMemFree_v2, (Pointer))                                             \
  X(allocateHost, cuMemHostAlloc, (void **, size_t, unsigned))                 \
  X(freeHost, cuMemFreeHost, (void *))                                         \
  X(copyToHost, cuMemcpyDtoHAsync_v2, (void *, Pointer, size_t, Stream))       \
  X(copyFromHost, cuMemcpyHtoDAsync_v2,                                        \
    (Pointer, const void *, size_t, Stream))                                   \
  X(copy, cuMemcpyDtoDAsync_v2, (Pointer, Pointer, size_t, Stream))            \
  X(fill, cuMemsetD8Async, (Pointer, unsigned char, size_t, Stream))           \
  X(createStream, cuStreamCreate, (Stream *, unsigned))                        \
  X(destroyStream, cuStreamDestroy_v2, (Stream))                               \
  X(synchronizeStream, cuStreamSynchronize, (Stream))                          \
  X(createEvent, cuEventCreate, (Event *, unsigned))                           \
  X(destroyEvent, cuEventDestroy_v2, (Event))                                  \
  X(recordEvent, cuEventRecord, (Event, Stream))                               \
  X(synchronizeEvent, cuEventSynchronize, (Event))                             \
  X(followEvent, cuStreamWaitEvent, (Stream, Event, unsigned))                 \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, (int *))           \
  X(isCapturing, cuStreamIsCapturing, (Stream, int *))                         \
  X(beginCapture, cuStreamBeginCapture_v2, (Stream, int))                      \
  X(endCapture, cuStreamEndCapture, (Stream, Graph *))                         \
  X(instantiateGraph, cuGraphInstantiateWithFlags,                             \
    (GraphExec *, Graph, unsigned long long))                                  \
  X(destroyGraph, cuGraphDestroy, (Graph))                                     \
  X(destroyGraphExec, cuGraphExecDestroy, (GraphExec))                         \
  X(launchGraph, cuGraphLaunch, (GraphExec, Stream))                           \
  X(launch, cuLaunchKernelEx,                                                  \
    (const LaunchConfig *, Function, void **, void **))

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

  /// Only the simulator has this. It confines this thread's next launch, and
  /// says how many parameters that has.
  void (*confineLaunch)(const Range *ranges, size_t count,
                        size_t parameters) = nullptr;
  /// Likewise this, which is cuCtxSynchronize. The runtime must not call that,
  /// since it fails while any thread captures.
  Result (*synchronizeContext)() = nullptr;
};

/// The simulator's library exports a `void(Driver *)` of this name.
inline constexpr const char *kSimulatorEntry = "graftSimulatorFillDriver";

} // namespace graft::cuda

#endif // GRAFT_RUNTIME_CUDADRIVER_H
