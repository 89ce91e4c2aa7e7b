//===- Hardware.h - What processors and GPUs offer --------------*- C++ -*-===//

#ifndef GRAFT_TARGET_HARDWARE_H
#define GRAFT_TARGET_HARDWARE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace graft {

/// Processors that share their vector instructions.
struct CpuFamily {
  /// The extensions that its members have, as LLVM's feature string.
  llvm::StringLiteral features;
  unsigned vectorBytes, vectorRegisters;
  /// One core's data caches, in the members that have the least.
  int64_t firstLevelBytes, secondLevelBytes;
  /// How many products one instruction adds into each 32-bit lane, or zero.
  unsigned bfloat16DotDepth, int8DotDepth;
  /// Whether its own prefetcher reads one run of memory as fast as memory
  /// allows, so that more runs, or prefetch instructions, only get in its way.
  bool streamsUnaided = false;
};

/// Those of an instruction set, from the most capable on. The last asks for no
/// extension.
llvm::ArrayRef<CpuFamily> getCpuFamilies(bool isX86);

inline constexpr int64_t kCacheLine = 64;

/// The `mma.sync` that multiplies halves into f32 sums.
struct MmaShape {
  int64_t rows, columns, depth;
};

/// NVIDIA GPUs of one compute capability.
struct Gpu {
  /// The entry for a name such as `sm_90`, or the nearest that is older. A GPU
  /// can run the PTX of any older one.
  static llvm::Expected<const Gpu &> get(llvm::StringRef arch);

  std::string getName() const { return "sm_" + std::to_string(capability); }
  /// What a block can have here and on every later GPU, which may be given this
  /// one's PTX.
  int64_t getPortableSharedBytes() const;
  /// Programmatic dependent launch, which came with sm_90.
  bool overlapsLaunches() const { return capability >= 90; }
  /// Whether this one has every instruction that is emitted for `other`.
  bool hasInstructionsOf(const Gpu &other) const;

  /// Ten times the major number, plus the minor.
  unsigned capability;
  /// Those of its best-known card.
  int64_t multiprocessors;
  /// The most for one block.
  int64_t sharedBytes, registers;
  MmaShape mma;
  bool hasAsyncCopy;
  /// The first, from 7.8 on, that knows it. The most drivers accept that.
  unsigned ptxVersion;
};

} // namespace graft

#endif // GRAFT_TARGET_HARDWARE_H
