//===- ErrorFunctions.cpp - Rules for relatives of the error function -----===//

#include "Series.h"

using namespace mlir;
using namespace graft;
using Unary = UnaryKind;

static Formula getScaledErfc(const Formula &x) {
  // Up to this, neither factor leaves the range of f64.
  constexpr double kLarge = 25;
  Formula series =
      sumPowers(x.like(-0.5) / (x * x),
                getCoefficients(8, [](double k) { return 2 * k - 1; }));
  return ((x * x).apply(Unary::Exp) * x.apply(Unary::Erfc))
      .where(x < kLarge, series * llvm::numbers::inv_sqrtpi / x);
}

/// The inverse at `x` in [0, 1], of which `rest` is what is missing to one.
/// Each is used where it is the more exact. It refines Winitzki's estimate by
/// Halley's method.
static Formula invertErf(const Formula &x, const Formula &rest) {
  constexpr double kShape = 0.147;
  constexpr int kSteps = 4;
  Formula isCentral = x < 0.5;
  Formula logarithm = (rest * (x + 1)).apply(Unary::Log);
  Formula middle = logarithm * 0.5 + 2 / (kPi * kShape);
  Formula y =
      ((middle * middle - logarithm / kShape).apply(Unary::Sqrt) - middle)
          .apply(Unary::Sqrt);
  y = x.where(isCentral, y);
  for (int step = 0; step < kSteps; ++step) {
    Formula error =
        (y.apply(Unary::Erf) - x).where(isCentral, rest - y.apply(Unary::Erfc));
    // The slope's inverse is taken in halves, since it may overflow.
    Formula half = (y * y * 0.5).apply(Unary::Exp);
    Formula shift = error * half * half * (std::sqrt(kPi) / 2);
    y = y - shift / (y * shift + 1);
  }
  return y.where(rest != 0, kInfinity);
}

void graft::addErrorFunctionRules(AtenRules &rules) {
  rules.add("special_erfcx", computeInDouble(getScaledErfc));
  rules.add("erfinv", computeInDouble([](const Formula &x) {
              Formula size = x.apply(Unary::Abs);
              return invertErf(size, -size + 1).apply(BinaryKind::Copysign, x);
            }));
  rules.add("special_ndtri", computeInDouble([](const Formula &p) {
              Formula x = p * 2 - 1,
                      rest = p.apply(BinaryKind::Min, -p + 1) * 2;
              return invertErf(x.apply(Unary::Abs), rest)
                         .apply(BinaryKind::Copysign, x) *
                     llvm::numbers::sqrt2;
            }));
}
