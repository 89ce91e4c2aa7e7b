//===- BlockRaces.h - Finds races between blocks ----------------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_BLOCKRACES_H
#define GRAFT_LIB_SIMULATOR_BLOCKRACES_H

#include "graft/Runtime/CudaDriver.h"

#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

namespace graft::sim {

/// Which block of a launch has used each byte of global memory that it may
/// write. Blocks run one after another, so a *moment* numbers the stretches
/// between barriers through the whole launch.
///
/// A block hands data over by a barrier, a fence and an atomic operation. The
/// other takes it by an atomic operation on that word, a fence and a barrier.
class BlockRaces {
public:
  explicit BlockRaces(std::vector<cuda::Range> ranges);

  void beginBlock();
  void passBarrier();
  void fence(uint32_t thread);
  /// Gives false if the access races with one of another block. Two that are
  /// both strong, which is atomic or volatile, do not.
  bool add(uint32_t thread, uintptr_t address, uint32_t bytes, bool writes,
           bool isStrong);

private:
  /// Moments, or zero for none.
  struct Byte {
    uint32_t written : 31, isStrong : 1;
    uint32_t read;
  };
  struct Span {
    uintptr_t begin, end;
    std::unique_ptr<Byte[], void (*)(void *)> bytes{nullptr, std::free};
  };
  /// Half-open ranges of moments.
  using Moments = std::vector<std::pair<uint32_t, uint32_t>>;
  struct Thread {
    uint32_t fenced = 0;
    /// What its atomic operations have found since then.
    Moments found;
  };

  bool precedes(uint32_t moment) const;
  void handOver(uint32_t thread, uintptr_t address);

  std::vector<Span> spans;
  uint32_t now = 0, blockStart = 0;
  std::map<uint32_t, Thread> threads;
  std::map<uintptr_t, Moments> released;
  /// What this block may use now, and after its next barrier.
  Moments acquired, arriving;
};

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_BLOCKRACES_H
