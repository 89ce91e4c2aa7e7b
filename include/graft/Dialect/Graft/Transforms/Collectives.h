//===- Collectives.h - Communication that kernels overlap -------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_COLLECTIVES_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_COLLECTIVES_H

#include "mlir/IR/Block.h"

namespace graft {

/// Whether the op is one of `torch.distributed`'s, which starts a collective or
/// waits for one.
bool isCollective(mlir::Operation *op);
bool isWait(mlir::Operation *op);

/// Moves each wait to where its result is first read. What it waits for becomes
/// an object, since the runtime may not touch that memory meanwhile.
void delayWaits(mlir::Block &block);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_COLLECTIVES_H
