//===- Findings.h - What tuning has learned ---------------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_FINDINGS_H
#define GRAFT_LIB_TUNING_FINDINGS_H

#include "graft/Tuning/Cache.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace graft::tuning {

/// What a time limit cut short is measured again with so many times as long.
inline constexpr double kClearlyMoreTime = 1.5;

struct Finding {
  mlir::Attribute schedule;
  /// Of one launch, or zero if it was not measured.
  double defaultSeconds = 0, bestSeconds = 0;
  int64_t candidates = 0;
  /// Those that could not be compiled or run, or gave other results.
  int64_t dropped = 0;
  /// Whether more time would change nothing.
  bool isFinal = false;
  /// The kernel's share of the time limit under which this was found.
  double allowance = 0;
  /// Why the kernel cannot be measured, if so.
  std::string obstacle;
  /// Why it could not be run this time. Such a finding is not kept.
  std::string fault;
};

/// The cache's entry for a kernel, on the hardware that `machine` describes.
/// The kernel's name and locations play no part, so models share it.
class FindingCache {
public:
  FindingCache(mlir::func::FuncOp kernel, const std::string &machine);

  std::optional<Finding> read() const;
  void write(const Finding &finding) const;

private:
  mlir::MLIRContext *context;
  CacheEntry entry;
};

/// How one way to run some ops did against another.
struct Outcome {
  double holderSeconds = 0, challengerSeconds = 0;
  bool isWon = false;
  /// Whether more time would not make the holder faster.
  bool isFinal = false;
  /// The time limit under which this was found.
  double limit = 0;
};

/// The cache's entry for some ops of a program, which `function` holds.
class OutcomeCache {
public:
  OutcomeCache(mlir::func::FuncOp function, const std::string &machine);

  std::optional<Outcome> read() const;
  void write(const Outcome &outcome) const;

private:
  CacheEntry entry;
};

/// The function without its name, its locations and symbols that it never uses.
std::string describeFunction(mlir::func::FuncOp function);
std::string printTime(double seconds);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_FINDINGS_H
