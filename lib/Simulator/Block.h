//===- Block.h - Runs the threads of a simulated block ----------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_BLOCK_H
#define GRAFT_LIB_SIMULATOR_BLOCK_H

#include "BlockRaces.h"
#include "Overlap.h"
#include "Traffic.h"
#include "graft/Runtime/CudaDriver.h"
#include "graft/Simulator/Hooks.h"

#include <string>
#include <vector>

namespace graft::sim {

/// Fills fresh memory. It is NaN as any float, and -1 as any integer.
inline constexpr unsigned char kPoison = 0xff;
inline constexpr unsigned kMaxBlockThreads = 1024;

struct Launch {
  void (*kernel)(void **);
  void **parameters;
  uint32_t threads, sharedBytes;
  std::vector<cuda::Range> ranges;
  /// Null unless accesses are counted.
  Traffic *traffic = nullptr;
  /// Null if there is only one block.
  BlockRaces *races = nullptr;
  /// Null if the launch starts only once earlier work has ended.
  Overlap *overlap = nullptr;
};

/// Runs one block to its end. Says what the kernel did wrong, or nothing. Only
/// one may run at a time, since a kernel's shared memory is a global.
std::string runBlock(const Launch &launch, uint32_t block);

Hooks getHooks();

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_BLOCK_H
