//===- Trigonometry.cpp - Periodic functions and their inverses -----------===//

#include "Coefficients.h"
#include "Functions.h"

#include "llvm/Support/MathExtras.h"

namespace graft::elementary {

namespace {
/// The magnitude of an angle, as whole quarter turns and a rest. CSE shares all
/// this between the sine and the cosine of one angle.
struct Angle {
  /// Only the lowest bits count.
  Bits quarters;
  /// Of the rest.
  Real sine, cosine;
};
} // namespace

static Angle reduce(Real x) {
  Real rest = abs(x);
  Real biased = fma(rest, 2 * llvm::numbers::inv_pi, x.getRounder());
  Real quarters = biased - x.getRounder();
  for (double part : x.pick(kHalfPi))
    rest = fma(quarters, -part, rest);
  Real square = rest * rest;
  return {toBits(biased), evaluateOdd(kSin, rest),
          fma(evaluate(kCos, square), square, 1)};
}

/// A larger angle would need more digits of pi than `reduce` has.
static Real leaveHugeToLibm(llvm::StringRef name, Real x, Real usual) {
  return callLibmWhere(abs(x) > x.pick(0x1p20, 0x1p40), name, x, usual);
}

/// Negates `x` where the highest bit of `sign` is set.
static Real flip(Real x, Bits sign) {
  return fromBits(toBits(x) ^ (sign & toBits(x.like(-0.0))));
}

static Real turnSine(const Angle &angle, Bits quarters) {
  Real unsignedSine = select(isOdd(quarters), angle.cosine, angle.sine);
  return flip(unsignedSine, quarters << (unsignedSine.isSingle() ? 30 : 62));
}

Real sin(Real x) {
  Angle angle = reduce(x);
  return leaveHugeToLibm("sin", x,
                         flip(turnSine(angle, angle.quarters), toBits(x)));
}

Real cos(Real x) {
  Angle angle = reduce(x);
  Bits ahead = angle.quarters + angle.quarters.like(1);
  return leaveHugeToLibm("cos", x, turnSine(angle, ahead));
}

Real tan(Real x) {
  auto [quarters, sine, cosine] = reduce(x);
  Mask isSteep = isOdd(quarters);
  Real ratio = select(isSteep, -cosine, sine) / select(isSteep, sine, cosine);
  return leaveHugeToLibm("tan", x, flip(ratio, toBits(x)));
}

/// `quarters * pi / 2 - x`.
static Real subtractFromTurns(int quarters, Real x) {
  llvm::ArrayRef<double> parts = x.pick(kHalfPi);
  return quarters * parts[0] - (x - quarters * parts[1]);
}

/// `asin |x|` up to a half. Beyond that, where the slope grows without bound,
/// it is half of `acos |x|`.
static Real arcOfSmallerSide(Real x) {
  Real size = abs(x);
  Mask isSteep = size > 0.5;
  Real square = select(isSteep, fma(size, -0.5, 0.5), x * x);
  Real side = select(isSteep, sqrt(square), size);
  return fma(evaluate(kAsin, square), side * square, side);
}

Real asin(Real x) {
  Real arc = arcOfSmallerSide(x);
  return copySign(select(abs(x) > 0.5, subtractFromTurns(1, arc + arc), arc),
                  x);
}

Real acos(Real x) {
  Real arc = arcOfSmallerSide(x), twice = arc + arc;
  return select(abs(x) > 0.5, select(x < 0, subtractFromTurns(2, twice), twice),
                subtractFromTurns(1, copySign(arc, x)));
}

/// The angle of a point in the first quadrant, whose coordinates must not both
/// be zero or infinite.
static Real angleOf(Real rise, Real run) {
  Mask isSteep = rise > run;
  Real arc = evaluateOdd(kAtan, select(isSteep, run, rise) /
                                    select(isSteep, rise, run));
  return select(isSteep, subtractFromTurns(1, arc), arc);
}

Real atan(Real x) { return copySign(angleOf(abs(x), x.like(1)), x); }

Real atan2(Real y, Real x) {
  Real rise = abs(y), run = abs(x);
  Real diagonal = select(run == 0, 0, x.like(llvm::numbers::pi / 4));
  Real arc = select(rise == run, diagonal, angleOf(rise, run));
  return copySign(select(hasSignBit(x), subtractFromTurns(2, arc), arc), y);
}

Real fmod(Real x, Real y) {
  Real size = abs(x), period = abs(y), quotient = size / period;
  // The rounded quotient is right or one too large. Both steps are exact.
  Real rest = fma(-floor(quotient), period, size);
  rest = select(size < period, size, select(rest < 0, rest + period, rest));
  return callLibmWhere(quotient > x.getIntegerThreshold(), "fmod", {x, y},
                       copySign(rest, x));
}

} // namespace graft::elementary
