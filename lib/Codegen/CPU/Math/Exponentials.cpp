//===- Exponentials.cpp - exp, and the functions that follow from it ------===//
//
// exp(x) = 2^n * exp(rest), where n is the integer nearest to x / ln 2. Adding
// a large number finds n, and leaves it where a shift makes it an exponent.
//
//===----------------------------------------------------------------------===//

#include "Coefficients.h"
#include "Functions.h"
#include "Polynomials.h"

#include "llvm/Support/MathExtras.h"

using llvm::numbers::ln2;

namespace graft::elementary {

namespace {
struct Reduced {
  /// Has n plus the requested bias in its lowest bits.
  Real biased;
  Real rest;
};
} // namespace

static Reduced reduce(Real x, int bias, std::optional<Real> low = {}) {
  double rounder = x.getRounder() + bias;
  Real biased = fma(x, llvm::numbers::log2e, rounder);
  Real n = biased - rounder;
  llvm::ArrayRef<double> parts = x.pick(kLn2);
  Real exact = fma(n, -parts[0], x);
  return {biased,
          low ? exact + fma(n, -parts[1], *low) : fma(n, -parts[1], exact)};
}

static Real expNearZero(Real x) {
  return fma(fma(evaluate(kExp, x), x, 1), x, 1);
}

static Real clamp(Real x, double low, double high) {
  return atLeast(atMost(x, high), low);
}

/// Takes twice the type's bias. 2^n is applied as two factors, so that the
/// result overflows, or becomes subnormal, just where it should.
static Real expand(const Reduced &x) {
  Real half = powerOfTwo(fromBits(toBits(x.biased) >> 1));
  Real rest = fromBits(toBits(powerOfTwo(x.biased)) - toBits(half));
  return expNearZero(x.rest) * half * rest;
}

/// Up to here, both factors of `expand` exist. At the lower end they are zero,
/// so a masked score does not underflow, which is slow on some processors.
static double getReach(Real x) { return 2 * x.getBias() * ln2; }

static Real clampToReach(Real x) { return clamp(x, -getReach(x), getReach(x)); }

Real exp(Real x) { return expand(reduce(clampToReach(x), 2 * x.getBias())); }

Real expOfLong(const LongReal &x) {
  Real low = select(abs(x.high) < getReach(x.high), x.low, 0);
  return expand(reduce(clampToReach(x.high), 2 * low.getBias(), low));
}

Real exp2(Real x) {
  int bias = 2 * x.getBias();
  x = clamp(x, -bias, bias);
  double rounder = x.getRounder() + bias;
  Real biased = x + rounder;
  return expand({biased, (x - (biased - rounder)) * ln2});
}

/// For formulas that build 2^(n-1), which is finite for the greatest n. The
/// result overflows at the upper bound, and 2^(n-1) is zero at the lower.
static Reduced reduceToHalf(Real x) {
  int bias = x.getBias();
  return reduce(clamp(x, (1 - bias) * ln2, (bias + 1.25) * ln2), bias - 1);
}

Real onePlusExp(Real x) {
  auto [biased, rest] = reduceToHalf(x);
  Real near = expNearZero(rest);
  return fma(near + near, powerOfTwo(biased), 1);
}

/// `scale * exp(x) - offset`, without cancellation if the two are equal.
static Real scaleExp(Real x, Real scale, double offset) {
  return fma(fma(evaluate(kExp, x), x * x, x), scale, scale - offset);
}

Real expm1(Real x) {
  auto [biased, rest] = reduceToHalf(x);
  Real half = scaleExp(rest, powerOfTwo(biased), 0.5);
  // Halving would round a subnormal number, and minus zero must stay.
  return select(abs(x) < 0x1p-60, x, half + half);
}

/// For an argument that is far from overflow and underflow.
static Real expm1OfModerate(Real x) {
  auto [biased, rest] = reduce(x, x.getBias());
  return scaleExp(rest, powerOfTwo(biased), 1);
}

/// `exp(|x|) / 2`, which is finite for longer than `exp`.
static Real halfExp(Real x) {
  return expand(reduce(atMost(abs(x), getReach(x)), 2 * x.getBias() - 1));
}

Real sinh(Real x) {
  Real half = halfExp(x), size = abs(x);
  return copySign(
      select(size < 1, evaluateOdd(kSinh, size), half - 0.25 / half), x);
}

Real cosh(Real x) {
  Real half = halfExp(x);
  return half + 0.25 / half;
}

/// An odd function that rounds to one from `edge` on. In f32 a ratio of
/// polynomials in the square is cheaper than `exp`.
static Real saturate(Real x, float edge, const Table &numerator,
                     const Table &denominator) {
  Real square = atMost(x * x, edge * edge);
  return clamp(x * evaluate(numerator, square) / evaluate(denominator, square),
               -1, 1);
}

Real tanh(Real x) {
  static constexpr Table kAbove{
      {1.33191076e-08, 2.05835095e-05, 0.00349403638, 0.133797199, 1}, {}};
  static constexpr Table kBelow{
      {7.76203478e-07, 0.000328309572, 0.0258710813, 0.467130363, 1}, {}};
  if (x.isSingle())
    return saturate(x, 9.02, kAbove, kBelow);
  Real size = atMost(abs(x), 20);
  Real growth = expm1OfModerate(size + size);
  return copySign(growth / (growth + 2), x);
}

Real erf(Real x) {
  static constexpr Table kAbove{
      {0.000230382284, 0.00358117535, 0.0514987037, 0.189720035, 1.12837911},
      {}};
  static constexpr Table kBelow{{-1.1220996e-07, 2.31595586e-05, 0.00105382444,
                                 0.0144267101, 0.112800121, 0.501467407, 1},
                                {}};
  if (x.isSingle())
    return saturate(x, 3.92, kAbove, kBelow);
  Real size = atMost(abs(x), 6);
  Real ratio = evaluate(kErf, size) / evaluate(kErfDivisor, size);
  return copySign(expm1OfModerate(-fma(size, ratio, size)), x);
}

Real erfc(Real x) {
  Real size = atMost(abs(x), x.pick(10.1, 27.3));
  Real negated = -size, square = negated * size;
  Real bell =
      expand(reduce(square, 2 * x.getBias(), fma(negated, size, -square)));
  Real ratio = evaluate(kErfc, size) / evaluate(kErfcDivisor, size);
  Real tail = bell / fma(size, ratio + 1.75, 1);
  return select(x < 0, 2 - tail, tail);
}

} // namespace graft::elementary

mlir::Value graft::approximateDecay(mlir::ImplicitLocOpBuilder &b,
                                    mlir::Value x) {
  using namespace elementary;
  Real real(Operand{&b, x});
  // At the limit, the power of two is zero.
  int bias = real.getBias();
  auto [biased, rest] = reduce(atLeast(real, -bias * ln2), bias);
  return (expNearZero(rest) * powerOfTwo(biased)).value;
}
