//===- Hardware.cpp - The table of processors and GPUs --------------------===//

#include "graft/Target/Hardware.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace graft;

static constexpr int64_t kKiB = 1024;

static constexpr CpuFamily kX86Families[] = {
    // Extensions, vector bytes, registers, caches, and dot products. The first
    // is Zen 5.
    {"+avx512bf16,+avx512vnni,+avx512vp2intersect", 64, 32, 32 * kKiB,
     1024 * kKiB, 2, 4, true},
    {"+avx512bf16,+avx512vnni", 64, 32, 32 * kKiB, 1024 * kKiB, 2, 4},
    {"+avx512vnni", 64, 32, 32 * kKiB, 512 * kKiB, 0, 4},
    {"+avx512f", 64, 32, 32 * kKiB, 1024 * kKiB, 0, 0},
    {"+avxvnni", 32, 16, 32 * kKiB, 1024 * kKiB, 0, 4},
    {"+avx", 32, 16, 32 * kKiB, 256 * kKiB, 0, 0},
    {"", 16, 16, 32 * kKiB, 256 * kKiB, 0, 0}};

static constexpr CpuFamily kOtherFamily{"",         16, 32, 32 * kKiB,
                                        512 * kKiB, 0,  0};

static constexpr Gpu kGpus[] = {
    // Capability, SMs, shared memory, registers, mma, cp.async, and PTX.
    {75, 40, 64 * kKiB, 64 * kKiB, {16, 8, 8}, false, 78},    // T4
    {80, 108, 163 * kKiB, 64 * kKiB, {16, 8, 16}, true, 78},  // A100
    {86, 82, 99 * kKiB, 64 * kKiB, {16, 8, 16}, true, 78},    // RTX 3090
    {87, 16, 163 * kKiB, 64 * kKiB, {16, 8, 16}, true, 78},   // AGX Orin
    {89, 128, 99 * kKiB, 64 * kKiB, {16, 8, 16}, true, 78},   // RTX 4090
    {90, 132, 227 * kKiB, 64 * kKiB, {16, 8, 16}, true, 78},  // H100
    {100, 148, 227 * kKiB, 64 * kKiB, {16, 8, 16}, true, 86}, // B200
    {103, 148, 227 * kKiB, 64 * kKiB, {16, 8, 16}, true, 88}, // B300
    {110, 20, 227 * kKiB, 64 * kKiB, {16, 8, 16}, true, 90},  // AGX Thor
    {120, 170, 99 * kKiB, 64 * kKiB, {16, 8, 16}, true, 87},  // RTX 5090
    {121, 48, 99 * kKiB, 64 * kKiB, {16, 8, 16}, true, 88}};  // GB10

ArrayRef<CpuFamily> graft::getCpuFamilies(bool isX86) {
  return isX86 ? ArrayRef(kX86Families) : ArrayRef(kOtherFamily);
}

Expected<const Gpu &> Gpu::get(StringRef arch) {
  StringRef digits = arch;
  unsigned capability = 0;
  if (digits.consume_front("sm_") && to_integer(digits, capability, 10))
    for (const Gpu &gpu : reverse(kGpus))
      if (gpu.capability <= capability)
        return gpu;
  return createStringError("'" + arch +
                           "' is no supported GPU architecture; those are " +
                           kGpus[0].getName() + " and later");
}

int64_t Gpu::getPortableSharedBytes() const {
  int64_t bytes = sharedBytes;
  for (const Gpu &other : kGpus)
    if (other.capability > capability)
      bytes = std::min(bytes, other.sharedBytes);
  return bytes;
}

bool Gpu::hasInstructionsOf(const Gpu &other) const {
  return mma.depth >= other.mma.depth &&
         (hasAsyncCopy || !other.hasAsyncCopy) &&
         (overlapsLaunches() || !other.overlapsLaunches());
}
