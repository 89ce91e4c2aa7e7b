//===- Logarithms.cpp - log, and the functions that follow from it --------===//
//
// log(x) = n ln 2 + log(1 + rest), with 1 + rest between sqrt(1/2) and sqrt(2).
// The second term is 2 atanh(rest / (2 + rest)), whose series is short.
//
//===----------------------------------------------------------------------===//

#include "Coefficients.h"
#include "Functions.h"

#include "llvm/Support/MathExtras.h"

using llvm::numbers::ln2;

namespace graft::elementary {

namespace {
/// `2^exponent * (1 + rest)`.
struct Factored {
  Real exponent, rest;
};
} // namespace

/// `x` must be positive and normal.
static Factored factorNormal(Real x) {
  unsigned fractionBits = x.getFractionBits();
  Bits least = toBits(x.like(llvm::numbers::inv_sqrt2));
  Bits moved = toBits(x) + (toBits(x.like(1)) - least);
  Bits fraction = moved & moved.like((uint64_t{1} << fractionBits) - 1);
  // AVX2 cannot convert an i64, so the exponent becomes a float's lowest bits.
  double threshold = x.getIntegerThreshold();
  Real biased = fromBits((moved >> fractionBits) + toBits(x.like(threshold)));
  return {biased - (threshold + x.getBias()), fromBits(fraction + least) - 1};
}

static Factored factor(Real x) {
  Mask isSubnormal = x < x.pick(0x1p-126, 0x1p-1022);
  auto [exponent, rest] = factorNormal(select(isSubnormal, x * 0x1p64, x));
  return {select(isSubnormal, exponent - 64, exponent), rest};
}

/// `log(1 + x)`. The exact `x` comes first, so that the rounding of the
/// quotient only touches a smaller term.
static Real log1pNearZero(Real x) {
  Real quotient = x / (x + 2), square = quotient * quotient;
  return fma(quotient, fma(evaluate(kLog, square), square, -x), x);
}

/// `usual` where `x` is positive and finite, and its logarithm elsewhere.
static Real addSpecialCases(Real x, Real usual) {
  return select(x <= 0, select(x == 0, x.like(-kInfinity), kNan),
                select(x < kInfinity, usual, x));
}

Real log(Real x) {
  auto [exponent, rest] = factor(x);
  return addSpecialCases(x, fma(exponent, ln2, log1pNearZero(rest)));
}

Real log2(Real x) {
  auto [exponent, rest] = factor(x);
  return addSpecialCases(
      x, fma(log1pNearZero(rest), llvm::numbers::log2e, exponent));
}

Real log10(Real x) {
  auto [exponent, rest] = factor(x);
  // With both parts, a power of ten gives a whole number.
  llvm::ArrayRef<double> parts = x.pick(kLog10Of2);
  Real small =
      fma(log1pNearZero(rest), llvm::numbers::log10e, exponent * parts[1]);
  return addSpecialCases(x, fma(exponent, parts[0], small));
}

/// `log(1 + x) + doublings * ln 2`, but for the sign of zero.
static Real log1pPlus(Real x, std::optional<Real> doublings = {}) {
  Real sum = x + 1;
  auto [exponent, rest] = factorNormal(sum);
  // What the sum rounded off is zero long before 2^-exponent would underflow.
  Real lost = x - (sum - 1);
  Real scale = powerOfTwo(x.getRounder() + x.getBias() - atMost(exponent, 64));
  if (doublings)
    exponent = exponent + *doublings;
  return addSpecialCases(
      sum, fma(exponent, ln2, log1pNearZero(fma(lost, scale, rest))));
}

Real log1p(Real x) { return copySign(log1pPlus(x), x); }

/// `log1p(argument)`, or `log(2 x)` where the squares in the argument might
/// overflow.
static Real log1pOrLogOfTwice(Real argument, Real x) {
  Mask isHuge = x > 0x1p60;
  return log1pPlus(select(isHuge, x, argument), select(isHuge, x.like(1), 0));
}

Real asinh(Real x) {
  Real size = abs(x);
  Real argument = fma(size, size / (sqrt(fma(x, x, 1)) + 1), size);
  return copySign(log1pOrLogOfTwice(argument, size), x);
}

Real acosh(Real x) {
  Real excess = x - 1;
  Real argument = excess + sqrt(fma(excess, excess, excess + excess));
  return select(x < 1, kNan, log1pOrLogOfTwice(argument, x));
}

Real atanh(Real x) {
  Real size = abs(x);
  return copySign(log1pPlus((size + size) / (1 - size)) * 0.5, x);
}

static LongReal multiplyExactly(Real x, Real y) {
  Real product = x * y;
  return {product, fma(x, y, -product)};
}

/// `exp` turns the absolute error of its argument into a relative one, so `pow`
/// needs a logarithm with as many more bits as an exponent has.
static LongReal longLog(Real x) {
  auto [exponent, rest] = factor(x);
  // log(1 + rest) = q + q^3 / 12 + ..., where q = rest / (1 + rest / 2).
  Real divisor = fma(rest, 0.5, 1), divisorLow = fma(rest, 0.5, 1 - divisor);
  Real inverse = 1 / divisor, q = rest * inverse;
  Real qLow = fma(-q, divisorLow, fma(-q, divisor, rest)) * inverse;
  auto [square, squareLow] = multiplyExactly(q, q);
  auto [cube, cubeLow] = multiplyExactly(q, square);

  llvm::ArrayRef<double> twelfth = x.pick(kTwelfth), two = x.pick(kLn2);
  Real head = fma(cube, twelfth[0], q);
  Real sum = fma(exponent, two[0], head);
  // First come the errors of those two sums, and then all that they left out.
  Real low =
      fma(cube, twelfth[0], q - head) + (fma(exponent, two[0], -sum) + head);
  low = fma(exponent, two[1], low);
  low = fma(fma(q, squareLow, cubeLow), twelfth[0], low);
  Real slope = fma(fma(square, 1.0 / 16, 1.0 / 4), square, 1);
  low = fma(qLow, slope, low);
  low = fma(cube, fma(evaluate(kLongLog, square), square, twelfth[1]), low);
  Real high = sum + low;
  return {high, (sum - high) + low};
}

Real pow(Real x, Real y) {
  Real size = abs(x);
  auto [high, low] = longLog(size);
  high = select(size == 0, -kInfinity, select(size < kInfinity, high, size));
  auto [product, productLow] = multiplyExactly(high, y);
  Real power = select((y == 0) | (size == 1), 1,
                      expOfLong({product, fma(low, y, productLow)}));

  Mask isWhole = floor(y) == y;
  Real half = y * 0.5;
  power = select(isWhole & (floor(half) != half), copySign(power, x), power);
  return select((x < 0) & (x > -kInfinity) & !isWhole, kNan, power);
}

} // namespace graft::elementary
