//===- Patches.h - The rows of a convolution as views -----------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_PATCHES_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_PATCHES_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// The permutation that moves one dimension, such as the channels, to the end.
llvm::SmallVector<int64_t> getOrderWithLast(int64_t rank, int64_t dim);

/// The left operand of a convolution's GEMM, `[groups, positions, depth]`, as a
/// view of its padded input. That and `result` have their channels last.
mlir::Value getPatches(TensorBuilder &b, mlir::Value padded,
                       llvm::ArrayRef<int64_t> window,
                       llvm::ArrayRef<int64_t> stride,
                       llvm::ArrayRef<int64_t> dilation,
                       llvm::ArrayRef<IndexExpr> result, int64_t groups = 1);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_PATCHES_H
