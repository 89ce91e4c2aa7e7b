//===- Jobs.h - Shares the time among kernels -------------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_JOBS_H
#define GRAFT_LIB_TUNING_JOBS_H

#include "Search.h"

namespace graft::tuning {

/// One kernel to be tuned. It has the schedule that the heuristics chose.
struct Job {
  Job(Subject subject, const Bench &bench);

  Subject subject;
  mlir::Attribute standard;
  /// A guess at its operations in all launches.
  double work;
  FindingCache cache;
  Finding finding;
  bool isCached = false;
  std::unique_ptr<Search> search;
};

/// Gives each kernel the best schedule that the cache has, or that is found
/// before the deadline. `limit` is the time limit that findings are kept for.
mlir::LogicalResult runJobs(llvm::MutableArrayRef<Job> jobs, Bench &bench,
                            const Deadline &deadline, double limit);

/// Reports an error unless `seconds` can be a time limit.
mlir::LogicalResult checkTimeLimit(double seconds, mlir::Location location);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_JOBS_H
