//===- SharedLaunches.h - Tunes kernels that share a launch -----*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_SHAREDLAUNCHES_H
#define GRAFT_LIB_TUNING_SHAREDLAUNCHES_H

#include "GpuBench.h"
#include "Jobs.h"

namespace graft::tuning {

/// Runs the jobs, whose kernels are in `modules`. A schedule that is faster
/// alone may be slower in a launch that its kernel shares with others, or may
/// split that launch. So each such launch is then timed whole, and its kernels
/// return to their defaults unless it has become faster.
mlir::LogicalResult runGpuJobs(llvm::MutableArrayRef<Job> jobs,
                               llvm::ArrayRef<mlir::ModuleOp> modules,
                               GpuBench &bench, const Deadline &deadline,
                               double limit);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_SHAREDLAUNCHES_H
