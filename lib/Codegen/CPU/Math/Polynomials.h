//===- Polynomials.h - Functions of f32 as plain arithmetic -----*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_MATH_POLYNOMIALS_H
#define GRAFT_LIB_CODEGEN_CPU_MATH_POLYNOMIALS_H

#include "mlir/IR/Builders.h"

namespace graft {

/// Each takes a scalar or a vector, keeps NaN, and has a relative error below
/// 4e-7. The first two reach exactly one, and never exceed it.
mlir::Value approximateErf(mlir::ImplicitLocOpBuilder &b, mlir::Value x);
mlir::Value approximateTanh(mlir::ImplicitLocOpBuilder &b, mlir::Value x);
/// `exp` of a number that is not positive, as in a softmax. A result that would
/// be subnormal may be zero.
mlir::Value approximateDecay(mlir::ImplicitLocOpBuilder &b, mlir::Value x);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_MATH_POLYNOMIALS_H
