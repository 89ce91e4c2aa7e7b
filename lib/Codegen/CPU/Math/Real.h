//===- Real.h - Arithmetic on lanes, written as formulas --------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_MATH_REAL_H
#define GRAFT_LIB_CODEGEN_CPU_MATH_REAL_H

#include "mlir/IR/Builders.h"

#include <limits>

namespace graft::elementary {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity(),
                        kNan = std::numeric_limits<double>::quiet_NaN();

/// Numbers that depend on the precision.
struct Table {
  std::initializer_list<double> f32, f64;
};

/// A scalar or a vector, with the builder that its operators use.
struct Operand {
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
};

/// The result of a comparison.
struct Mask : Operand {};
/// Unsigned integers as wide as the `Real` that they come from.
struct Bits : Operand {
  Bits like(uint64_t number) const;
};

/// Lanes of f32 or f64. A plain number takes the type of the operands beside
/// it, and has none of the methods.
struct Real : Operand {
  Real(double number) : number(number) {}
  explicit Real(Operand lanes) : Operand(lanes) {}

  Real like(double constant) const;
  bool isSingle() const;
  double pick(double f32, double f64) const { return isSingle() ? f32 : f64; }
  llvm::ArrayRef<double> pick(const Table &table) const {
    return isSingle() ? table.f32 : table.f64;
  }

  unsigned getFractionBits() const { return isSingle() ? 23 : 52; }
  int getBias() const { return isSingle() ? 127 : 1023; }
  /// From this number on, neighbours are one apart.
  double getIntegerThreshold() const { return pick(0x1p23, 0x1p52); }
  /// Adding this rounds to an integer, and leaves it in the lowest bits.
  double getRounder() const { return 1.5 * getIntegerThreshold(); }

  double number = 0;
};

Real operator-(Real x);
Real operator+(Real x, Real y);
Real operator-(Real x, Real y);
Real operator*(Real x, Real y);
Real operator/(Real x, Real y);
/// `x * y + z`, with one rounding.
Real fma(Real x, Real y, Real z);
Real abs(Real x);
Real floor(Real x);
Real sqrt(Real x);
Real copySign(Real magnitude, Real sign);

/// All but `!=` are false for NaN.
Mask operator==(Real x, Real y);
Mask operator!=(Real x, Real y);
Mask operator<(Real x, Real y);
Mask operator<=(Real x, Real y);
inline Mask operator>(Real x, Real y) { return y < x; }
Mask operator&(Mask x, Mask y);
Mask operator|(Mask x, Mask y);
Mask operator!(Mask x);
Real select(Mask condition, Real onTrue, Real onFalse);

/// These keep NaN. Unlike `arith.minimumf`, each is one instruction.
inline Real atMost(Real x, double bound) { return select(x > bound, bound, x); }
inline Real atLeast(Real x, double bound) {
  return select(x < bound, bound, x);
}

Bits toBits(Real x);
Real fromBits(Bits bits);
Bits operator+(Bits x, Bits y);
Bits operator-(Bits x, Bits y);
Bits operator&(Bits x, Bits y);
Bits operator^(Bits x, Bits y);
Bits operator<<(Bits x, unsigned count);
Bits operator>>(Bits x, unsigned count);
Mask isOdd(Bits x);
Mask hasSignBit(Real x);

/// The power of two whose biased exponent is in the lowest bits of `biased`.
Real powerOfTwo(Real biased);
/// A polynomial, with the coefficient of the highest power first.
Real evaluate(const Table &polynomial, Real x);
/// `x + x^3 * polynomial(x^2)`.
Real evaluateOdd(const Table &polynomial, Real x);

} // namespace graft::elementary

#endif // GRAFT_LIB_CODEGEN_CPU_MATH_REAL_H
