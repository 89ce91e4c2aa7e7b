//===- Polynomials.h - Approximations that emitters build -------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_MATH_POLYNOMIALS_H
#define GRAFT_LIB_CODEGEN_CPU_MATH_POLYNOMIALS_H

#include "mlir/IR/Builders.h"

namespace graft {

/// `exp` of a scalar or vector that is not positive, as in a softmax. It keeps
/// NaN. A result that would be subnormal may be zero.
mlir::Value approximateDecay(mlir::ImplicitLocOpBuilder &b, mlir::Value x);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_MATH_POLYNOMIALS_H
