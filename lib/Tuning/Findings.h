//===- Findings.h - What tuning has learned of a kernel ---------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_FINDINGS_H
#define GRAFT_LIB_TUNING_FINDINGS_H

#include "graft/Tuning/Cache.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace graft::tuning {

struct Finding {
  mlir::Attribute schedule;
  /// Of one launch, or zero if it was not measured.
  double defaultSeconds = 0, bestSeconds = 0;
  int64_t candidates = 0;
  /// Whether more time would change nothing.
  bool isFinal = false;
  /// The kernel's share of the time limit under which this was found.
  double allowance = 0;
  /// Why the kernel cannot be measured, if so.
  std::string obstacle;
};

/// The cache's entry for a kernel, on this processor with so many threads. The
/// kernel's name and locations play no part, so models share it.
class FindingCache {
public:
  FindingCache(mlir::func::FuncOp kernel, unsigned threads);

  std::optional<Finding> read() const;
  void write(const Finding &finding) const;

private:
  mlir::MLIRContext *context;
  CacheEntry entry;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_FINDINGS_H
