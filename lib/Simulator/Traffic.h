//===- Traffic.h - Counts what a launch asks of memory ----------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_TRAFFIC_H
#define GRAFT_LIB_SIMULATOR_TRAFFIC_H

#include <cstdint>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

namespace graft::sim {

struct KernelCounts {
  uint64_t launches = 0, blocks = 0;
  /// Of global memory. Each counts once in a launch if read, and once if
  /// written.
  uint64_t bytes = 0, sectors = 0;
  /// The passes that warps make over shared memory, and those of them that
  /// bank conflicts cause.
  uint64_t sharedPasses = 0, bankConflicts = 0;
};

/// The accesses of one launch.
class Traffic {
public:
  void addGlobal(uintptr_t address, uint32_t bytes, bool writes);
  /// The lanes of a warp that reach one `instruction` for the n-th time are
  /// taken to run it together.
  void addShared(const void *instruction, uint32_t thread, uint32_t offset,
                 uint32_t bytes);
  void finishBlock();
  void addTo(KernelCounts &counts) const;

private:
  /// For each 32-byte sector, the bytes of it that were used.
  std::unordered_map<uintptr_t, uint32_t> sectors[2];
  std::map<std::pair<const void *, uint32_t>, uint32_t> visits;
  /// The words of each instruction, its visit, and its set of lanes.
  std::map<std::tuple<const void *, uint32_t, uint32_t>, std::vector<uint32_t>>
      passes;
  uint64_t sharedPasses = 0, bankConflicts = 0;
};

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_TRAFFIC_H
