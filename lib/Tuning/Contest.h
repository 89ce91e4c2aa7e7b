//===- Contest.h - Times a delegate against Graft's kernels -----*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_CONTEST_H
#define GRAFT_LIB_TUNING_CONTEST_H

#include "Excerpts.h"
#include "GpuBench.h"
#include "Jobs.h"

namespace graft::tuning {

/// All the excerpts that have the same ops, as a model's layers do.
struct Contest {
  Contest(Excerpt first, const std::string &machine);

  std::vector<Excerpt> excerpts;
  OutcomeCache cache;
  std::optional<Outcome> outcome;
  bool isCached = false;
  /// Why there is no outcome.
  std::string obstacle = "the time ran out";
  /// Why the delegate could not run what Graft's kernels could, if so.
  std::string delegateFault;
};

struct Referee {
  /// The passes that take an excerpt to kernels with schedules.
  static std::string getPipeline(llvm::StringRef target, llvm::StringRef arch);

  /// Tunes Graft's kernels for each contest that the cache does not decide, and
  /// times them against the delegate.
  mlir::LogicalResult decide(llvm::MutableArrayRef<Contest> contests) const;

  GpuBench &bench;
  DelegateAttr delegate;
  GraftDelegate runtime;
  std::string pipeline;
  Deadline deadline;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_CONTEST_H
