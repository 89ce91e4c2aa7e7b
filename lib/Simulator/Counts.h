//===- Counts.h - What the simulator has been asked to do -------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_COUNTS_H
#define GRAFT_LIB_SIMULATOR_COUNTS_H

#include "Traffic.h"

#include <string>

namespace graft::sim {

struct Counts {
  /// Of kernels and library calls outside graphs, and of graphs.
  uint64_t directLaunches = 0, graphLaunches = 0;
  /// Of kernels that may start early, in graphs too.
  uint64_t overlappingLaunches = 0;
  uint64_t recordings = 0, copiedBytes = 0, waits = 0, libraryCalls = 0;
  /// Allocations that were freed though nobody had waited for work on them.
  uint64_t freesInUse = 0;
  std::map<std::string, KernelCounts> kernels;
};

/// This thread's, or null unless it has started counting.
Counts *getCounts();

inline void count(uint64_t Counts::*member, uint64_t amount = 1) {
  if (Counts *counts = getCounts())
    counts->*member += amount;
}

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_COUNTS_H
