//===- GroupedProduct.h - A grouped product in simpler ops ------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_GROUPEDPRODUCT_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_GROUPEDPRODUCT_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// Whether few rows can share a group, as when a decoder takes one token.
bool hasFewRows(GroupedMatmulOp op);

/// The number of each row's group.
mlir::Value findGroupsOfRows(TensorBuilder &b, mlir::Value ends,
                             const IndexExpr &rows);

/// The product as a reduction, in which each row gathers its own matrix.
mlir::Value multiplyRowByRow(TensorBuilder &b, GroupedMatmulOp op);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_GROUPEDPRODUCT_H
