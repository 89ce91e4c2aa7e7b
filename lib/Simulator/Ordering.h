//===- Ordering.h - Which simulated work is known to be done ----*- C++ -*-===//
//
// Work runs as soon as it is queued, but counts as unfinished until a stream or
// the host has waited for it.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_SIMULATOR_ORDERING_H
#define GRAFT_LIB_SIMULATOR_ORDERING_H

#include "graft/Runtime/CudaDriver.h"

#include <vector>

namespace graft::sim {

void noteAllocation(const void *memory, size_t bytes);
/// Counts a hazard if unfinished work uses the memory.
void noteRelease(const void *memory);

/// What this thread does from now on is the stream's next work.
void beginWork(cuda::Stream stream);
/// Fails if that work races with another stream's, in an allocation.
cuda::Result noteAccess(const cuda::Range &range);
/// Notes the memory of the kernels that the stream's next one may run beside,
/// and gives what was noted before.
std::vector<cuda::Range> exchangeRunning(std::vector<cuda::Range> ranges);

/// The host has waited for a stream, or for all of them.
void noteFinished(cuda::Stream stream);
void noteAllFinished();

void fillEventFunctions(cuda::Driver &driver);

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_ORDERING_H
