//===- SharedState.h - The state that entry points share --------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_SHAREDSTATE_H
#define GRAFT_DIALECT_GRAFT_IR_SHAREDSTATE_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace graft {

/// Joins the parameters, buffers and constants of a module's public programs by
/// their paths.
class SharedState {
public:
  explicit SharedState(mlir::ModuleOp module);

  /// Whether this or any other entry point writes the argument.
  bool isWritten(mlir::BlockArgument argument) const;
  /// Checks that the entry points agree on each tensor.
  mlir::LogicalResult verify() const;

private:
  llvm::ArrayRef<mlir::BlockArgument>
  getTwins(mlir::BlockArgument argument) const;

  llvm::MapVector<PathAttr, llvm::SmallVector<mlir::BlockArgument, 1>> twins;
  llvm::DenseSet<mlir::Value> written;
};

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_SHAREDSTATE_H
