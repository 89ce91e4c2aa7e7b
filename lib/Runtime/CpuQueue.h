//===- CpuQueue.h - Shares kernels out among threads ------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_CPUQUEUE_H
#define GRAFT_LIB_RUNTIME_CPUQUEUE_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace graft::runtime {

/// Launches wait here, so that many small ones cost one parallel region.
class CpuQueue {
public:
  using Kernel = void (*)(const int64_t *parameters, int64_t begin,
                          int64_t end);

  /// If the kernel sets `fault`, those after it do not run. A joined one
  /// runs at the same time as the one before.
  void add(Kernel kernel, const std::vector<int64_t> &parameters, int64_t tasks,
           int64_t work, const int32_t *fault, bool isJoined);
  /// Runs the launches in order, and forgets them. Zero `threads` stands for
  /// OpenMP's default. Fails if the host interrupts it.
  void run(unsigned threads);
  void clear();

private:
  struct Launch {
    Kernel kernel;
    size_t firstParameter;
    int64_t tasks, work;
    const int32_t *fault;
    bool isJoined;
    /// Its chunks, which are numbered through all launches.
    int64_t firstChunk = 0, chunks = 0;
  };
  using Iterator = std::vector<Launch>::iterator;
  class Team;

  /// The end of the launches that are joined to one.
  Iterator findEnd(Iterator first);
  void cutIntoChunks(int64_t threads);

  std::vector<Launch> launches;
  std::vector<int64_t> allParameters;
  /// The work of the launches that threads can share.
  double sharedWork = 0;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_CPUQUEUE_H
