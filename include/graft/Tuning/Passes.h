//===- Passes.h - Choosing schedules by measuring ---------------*- C++ -*-===//

#ifndef GRAFT_TUNING_PASSES_H
#define GRAFT_TUNING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

inline constexpr double kDefaultTuningSeconds = 60;

/// The threads that kernels are measured on: OpenMP's default, which a call of
/// the runtime has too.
unsigned getTuningThreads();

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Tuning/Passes.h.inc"

} // namespace graft

#endif // GRAFT_TUNING_PASSES_H
