//===- Harness.h - Programs that time something on a GPU --------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_HARNESS_H
#define GRAFT_LIB_TUNING_HARNESS_H

#include "Bench.h"

namespace graft::tuning {

/// A *round* is a program of launches and calls, whose arguments are tensors.
/// Its *harness* repeats it, so that one CUDA graph holds many launches.
struct Repetition {
  /// For a round of a model that has `weightBytes` of weights.
  static Repetition choose(mlir::func::FuncOp round, size_t weightBytes,
                           int64_t maxRounds);

  /// How many copies of the round's argument the harness takes.
  int64_t countCopies(mlir::func::FuncOp round, unsigned argument) const;

  int64_t rounds;
  /// Rounds use so many copies of each weight in turn.
  int64_t copies;
};

/// Marks an argument of a round as a weight.
void markWeight(mlir::func::FuncOp round, unsigned argument, bool isFrozen);

/// A module whose only program is a round that launches each kernel once, on
/// operands of its own.
mlir::OwningOpRef<mlir::ModuleOp> createRound(llvm::ArrayRef<Request> requests);

/// A module with the harness and all that it calls. The harness takes the value
/// of each symbol, and then the copies of each argument. It gives the results
/// of its last round.
mlir::OwningOpRef<mlir::ModuleOp> createHarness(mlir::func::FuncOp round,
                                                const Repetition &repetition);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_HARNESS_H
