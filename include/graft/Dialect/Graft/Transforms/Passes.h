//===- Passes.h - Passes on the graft dialect -------------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_PASSES_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_PASSES_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"

/// The operators that `graft-legalize-aten` has a rule for, sorted.
llvm::SmallVector<llvm::StringRef> getLegalizableOperators();

/// The CPU's emitter keeps a block of queries and results on the stack, and
/// spreads queries over vector lanes, which a single query would leave idle.
bool suitsCpuAttention(AttentionOp op);
/// The GPU's emitters keep their sums in registers. One of them takes attention
/// with few queries, and the other the rest.
bool suitsGpuAttention(AttentionOp op);
bool hasFewQueries(AttentionOp op);

class TensorBuilder;
/// What an attention takes the softmax of, in the type that it computes in.
mlir::Value getScores(TensorBuilder &b, AttentionOp op);

/// Erases the ops that have neither users nor effects, in branches and loops
/// too.
void eraseDeadOps(mlir::Block &block);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_PASSES_H
