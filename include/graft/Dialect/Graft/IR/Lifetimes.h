//===- Lifetimes.h - When memory may be written over ------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_LIFETIMES_H
#define GRAFT_DIALECT_GRAFT_IR_LIFETIMES_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// Whether `other` may run once `op` has, before `scope` is entered again.
/// `op` lies in `scope`, at any depth.
bool mayFollow(mlir::Operation *other, mlir::Operation *op, mlir::Block *scope);

/// Whether the contents of `value` may still be needed once `op` has run.
bool isLiveAfter(mlir::Value value, mlir::Operation *op);

/// Whether an op in `block`, at any depth, takes the memory of `value` over.
bool isOverwrittenIn(mlir::Value value, mlir::Block &block);

/// The last value to have had the memory of `value` before `block` was entered,
/// or else the first to have it in `block`.
mlir::Value getFirstHolder(mlir::Value value, mlir::Block &block);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_LIFETIMES_H
