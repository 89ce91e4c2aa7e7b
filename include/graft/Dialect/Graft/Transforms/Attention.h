//===- Attention.h - What passes know of an attention op --------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// So few scores stay in the cache, and have no keys worth skipping.
inline constexpr int64_t kFewKeys = 128;

/// What an attention takes the softmax of, in the type that it computes in.
mlir::Value getScores(TensorBuilder &b, AttentionOp op);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H
