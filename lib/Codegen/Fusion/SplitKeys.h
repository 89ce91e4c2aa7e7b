//===- SplitKeys.h - Attention in parts of its keys -------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_FUSION_SPLITKEYS_H
#define GRAFT_LIB_CODEGEN_FUSION_SPLITKEYS_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// A mask or a key range without the rows that only repeat others.
mlir::Value dropRepeatedRows(TensorBuilder &b, mlir::Value limit);

/// Whether the op has few queries, and nothing that `splitKeys` would lose.
bool canSplitKeys(AttentionOp op);

/// Replaces the op with one that attends to `parts` parts of each query's key
/// range apart. A part has a multiple of `unit` keys, so the last may be empty.
void splitKeys(AttentionOp op, int64_t parts, int64_t unit);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_FUSION_SPLITKEYS_H
