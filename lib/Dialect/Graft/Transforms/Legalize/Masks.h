//===- Masks.h - The positions where a mask holds ---------------*- C++ -*-===//

#ifndef GRAFT_LIB_LEGALIZE_MASKS_H
#define GRAFT_LIB_LEGALIZE_MASKS_H

#include "AtenCall.h"

namespace graft {

inline mlir::Value flatten(TensorBuilder &b, mlir::Value tensor) {
  return b.reshape(tensor, IndexExpr::product(getShape(tensor)));
}

/// How many elements of a mask hold, as an i64 of rank zero.
mlir::Value countTrue(TensorBuilder &b, mlir::Value mask);
/// The first `count` row-major positions where it does, then zeros.
Formula findTrue(TensorBuilder &b, mlir::Value mask, const IndexExpr &count);
/// The index in each dimension of those row-major positions.
llvm::SmallVector<mlir::Value> unravel(Formula positions,
                                       llvm::ArrayRef<IndexExpr> shape);

/// Whether an index is a mask, as one of bool or uint8 is.
bool isMask(AtenCall &call, mlir::Value index);
/// Replaces each mask among advanced indices with the indices where it holds.
/// Their number must be `count`, or is read if that is not given.
llvm::SmallVector<mlir::Value> expandMasks(AtenCall &call,
                                           llvm::ArrayRef<mlir::Value> indices,
                                           std::optional<IndexExpr> count);
/// The dimension in which advanced indexing puts the last of the joint shape.
int64_t findJointEnd(AtenCall &call, llvm::ArrayRef<mlir::Value> indices);

} // namespace graft

#endif // GRAFT_LIB_LEGALIZE_MASKS_H
