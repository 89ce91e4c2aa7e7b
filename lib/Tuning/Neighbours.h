//===- Neighbours.h - Schedules that differ in one parameter ----*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_NEIGHBOURS_H
#define GRAFT_LIB_TUNING_NEIGHBOURS_H

#include "mlir/IR/Attributes.h"

#include <string>

namespace graft::tuning {

struct Neighbour {
  mlir::Attribute schedule;
  /// The position of the parameter that differs.
  unsigned parameter;
  /// Its name and new value, as in `rows = 7`.
  std::string change;
};

/// Those that the attribute's verifier accepts, in the order of the parameters.
llvm::SmallVector<Neighbour> getNeighbours(mlir::Attribute schedule);

std::string printSchedule(mlir::Attribute schedule);
/// Gives null, and reports nothing, if the text is no valid attribute.
mlir::Attribute parseSchedule(llvm::StringRef text, mlir::MLIRContext *context);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_NEIGHBOURS_H
