//===- Attention.h - What passes know of an attention op --------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// The CPU's emitter keeps a block of queries and results on the stack, and
/// spreads queries over vector lanes, which a single query would leave idle.
bool suitsCpuAttention(AttentionOp op);
/// The GPU's emitters keep their sums in registers. One of them takes attention
/// with few queries, and the other the rest.
bool suitsGpuAttention(AttentionOp op);
bool hasFewQueries(AttentionOp op);

/// What an attention takes the softmax of, in the type that it computes in.
mlir::Value getScores(TensorBuilder &b, AttentionOp op);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H
