//===- ScalarMath.h - What typed ops do to one element ----------*- C++ -*-===//

#ifndef GRAFT_CONVERSION_SCALARMATH_H
#define GRAFT_CONVERSION_SCALARMATH_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/IR/Builders.h"

namespace graft {

/// These build `arith` and `math` ops on operands of a compute type.
mlir::Value buildUnary(mlir::ImplicitLocOpBuilder &b, UnaryKind kind,
                       mlir::Value x);
mlir::Value buildBinary(mlir::ImplicitLocOpBuilder &b, BinaryKind kind,
                        mlir::Value lhs, mlir::Value rhs);
mlir::Value buildCompare(mlir::ImplicitLocOpBuilder &b, Predicate predicate,
                         mlir::Value lhs, mlir::Value rhs);
/// Converts between any two element types.
mlir::Value buildCast(mlir::ImplicitLocOpBuilder &b, mlir::Value x,
                      mlir::Type to);

/// The value that leaves every other unchanged in a reduction.
mlir::TypedAttr getNeutralElement(BinaryKind kind, mlir::Type element);

} // namespace graft

#endif // GRAFT_CONVERSION_SCALARMATH_H
