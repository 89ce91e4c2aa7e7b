//===- Overlap.h - Finds races between overlapping kernels ------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_OVERLAP_H
#define GRAFT_LIB_SIMULATOR_OVERLAP_H

#include "graft/Runtime/CudaDriver.h"

#include <algorithm>
#include <vector>

namespace graft::sim {

/// What a programmatic dependent launch may run beside.
struct Overlap {
  /// Whether an access ahead of `griddepcontrol.wait` would race.
  bool conflicts(uintptr_t address, uint32_t bytes, bool writes) const {
    return std::any_of(
        running.begin(), running.end(), [&](const cuda::Range &range) {
          auto begin = reinterpret_cast<uintptr_t>(range.begin);
          return (writes || range.writable) && begin < address + bytes &&
                 address < begin + range.bytes;
        });
  }

  /// The memory of the kernels that may not have ended when this one starts.
  std::vector<cuda::Range> running;
  /// Whether a block has let the next kernel start before it has waited. That
  /// one then runs beside these kernels too.
  bool passesOn = false;
};

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_OVERLAP_H
