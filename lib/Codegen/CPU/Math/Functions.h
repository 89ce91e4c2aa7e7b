//===- Functions.h - libm's functions as vector arithmetic ------*- C++ -*-===//
//
// Each is within a few units in the last place over its whole range, and treats
// NaN, infinities, signed zeros and subnormal numbers as C does. A lane's
// result does not depend on the other lanes.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CODEGEN_CPU_MATH_FUNCTIONS_H
#define GRAFT_LIB_CODEGEN_CPU_MATH_FUNCTIONS_H

#include "Real.h"

namespace graft::elementary {

/// A number with about twice the precision: `low` is what `high` rounded off.
struct LongReal {
  Real high, low;
};

// Exponentials.cpp
Real exp(Real x);
Real expOfLong(const LongReal &x);
/// `1 + exp(x)`, which is cheaper than `exp`: tiny terms do not count.
Real onePlusExp(Real x);
Real exp2(Real x);
Real expm1(Real x);
Real sinh(Real x);
Real cosh(Real x);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);

// Logarithms.cpp
Real log(Real x);
Real log2(Real x);
Real log10(Real x);
Real log1p(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);
Real pow(Real x, Real y);

// Trigonometry.cpp
Real sin(Real x);
Real cos(Real x);
Real tan(Real x);
Real asin(Real x);
Real acos(Real x);
Real atan(Real x);
Real atan2(Real y, Real x);
Real fmod(Real x, Real y);

// Libm.cpp
/// Calls libm lane by lane. `name` is that of the function for f64.
Real callLibm(llvm::StringRef name, llvm::ArrayRef<Real> operands);
/// `usual`, but libm's result in the lanes that are `rare`. A vector without
/// such a lane makes no call.
Real callLibmWhere(Mask rare, llvm::StringRef name,
                   llvm::ArrayRef<Real> operands, Real usual);

} // namespace graft::elementary

#endif // GRAFT_LIB_CODEGEN_CPU_MATH_FUNCTIONS_H
