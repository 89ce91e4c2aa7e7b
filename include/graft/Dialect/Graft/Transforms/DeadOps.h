//===- DeadOps.h - Erases what a program does not need ----------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_DEADOPS_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_DEADOPS_H

#include "mlir/IR/Block.h"

namespace graft {

/// Erases the ops that have neither users nor effects, and bind no size that is
/// needed, in branches and loops too.
void eraseDeadOps(mlir::Block &block);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_DEADOPS_H
