//===- Passes.h - Choosing schedules by measuring ---------------*- C++ -*-===//

#ifndef GRAFT_TUNING_PASSES_H
#define GRAFT_TUNING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

inline constexpr double kDefaultTuningSeconds = 60;

/// What kernels for the target would be measured on: the processor and its
/// threads, or the GPU.
std::string describeTuningHardware(llvm::StringRef target);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Tuning/Passes.h.inc"

/// Lets the passes of one pipeline share a time limit. The first says here how
/// long it took, and the second has that much less.
using SecondsSpent = std::shared_ptr<double>;
std::unique_ptr<mlir::Pass> createTuneClaims(TuneClaimsOptions options,
                                             SecondsSpent spent);
std::unique_ptr<mlir::Pass> createTuneSchedules(TuneSchedulesOptions options,
                                                SecondsSpent spent);

} // namespace graft

#endif // GRAFT_TUNING_PASSES_H
