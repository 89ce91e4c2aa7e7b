//===- Attention.h - What passes know of an attention op --------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// So few scores stay in the cache, and have no keys worth skipping.
inline constexpr int64_t kFewKeys = 128;

/// What an attention takes the softmax of, in the type that it computes in.
mlir::Value getScores(TensorBuilder &b, AttentionOpInterface op);
/// The softmax of those, after dropout.
mlir::Value applyDropout(TensorBuilder &b, AttentionOpInterface op,
                         mlir::Value weights);
/// The weights before dropout, and the gradient of the scores.
std::pair<mlir::Value, mlir::Value> getScoreGradient(TensorBuilder &b,
                                                     AttentionGradientOp op);
/// The op's results as matrix products, which store the scores.
llvm::SmallVector<mlir::Value> expandGradient(TensorBuilder &b,
                                              AttentionGradientOp op);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_ATTENTION_H
