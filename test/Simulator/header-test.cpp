//===- header-test.cpp - Holds the driver's table to NVIDIA's header ------===//
//
// It passes by compiling.
//
//===----------------------------------------------------------------------===//

#include "graft/Runtime/CudaDriver.h"

#include <cuda.h>

#include <type_traits>

using namespace graft::cuda;

namespace {
/// The table spells an enumeration as an int, and a device address as a
/// pointer.
template <typename Theirs, typename Ours>
constexpr bool kPassesAs =
    std::is_same_v<Theirs, Ours> ||
    (std::is_enum_v<Theirs> && std::is_same_v<Ours, int>) ||
    (std::is_same_v<Theirs, CUdeviceptr> && std::is_same_v<Ours, Pointer>);
template <typename Theirs, typename Ours>
constexpr bool kPassesAs<Theirs *, Ours *> =
    std::is_same_v<Theirs, Ours> || kPassesAs<Theirs, Ours>;
template <>
constexpr bool kPassesAs<const CUlaunchConfig, const LaunchConfig> = true;

template <typename... Theirs, typename... Ours>
constexpr bool agrees(CUresult (*)(Theirs...), Result (*)(Ours...)) {
  return (kPassesAs<Theirs, Ours> && ...);
}
} // namespace

#define GRAFT_CHECK(member, symbol, list)                                      \
  static_assert(agrees(decltype(&(symbol)){}, decltype(Driver::member){}));
GRAFT_CUDA_DRIVER(GRAFT_CHECK)

static_assert(
    sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute) &&
    offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value) &&
    sizeof(LaunchConfig) == sizeof(CUlaunchConfig) &&
    offsetof(LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX) &&
    offsetof(LaunchConfig, sharedBytes) ==
        offsetof(CUlaunchConfig, sharedMemBytes) &&
    offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream) &&
    offsetof(LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs) &&
    offsetof(LaunchConfig, numAttributes) ==
        offsetof(CUlaunchConfig, numAttrs) &&
    kProgrammaticSerialization ==
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);

static_assert(kInvalidValue == CUDA_ERROR_INVALID_VALUE &&
              kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              kInvalidImage == CUDA_ERROR_INVALID_IMAGE &&
              kInvalidSource == CUDA_ERROR_INVALID_SOURCE &&
              kIllegalState == CUDA_ERROR_ILLEGAL_STATE &&
              kCaptureUnsupported == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
              kCaptureInvalidated == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
static_assert(kHostAllocDeviceMap == CU_MEMHOSTALLOC_DEVICEMAP &&
              kStreamNonBlocking == CU_STREAM_NON_BLOCKING &&
              kMaxDynamicSharedBytes ==
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
              kEventDisableTiming == CU_EVENT_DISABLE_TIMING &&
              kCaptureGlobal == CU_STREAM_CAPTURE_MODE_GLOBAL &&
              kCaptureRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED &&
              kCaptureThreadLocal == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
