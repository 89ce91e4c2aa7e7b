//===- Bessel.cpp - Rules for Bessel and Airy functions -------------------===//

#include "Series.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace graft;
using Unary = UnaryKind;

/// The ascending series of J, or of I if `sign` is positive. With `isSecond`,
/// each term is weighed as in the series of Y and K.
static Formula sumAscending(const Formula &x, int order, double sign, int terms,
                            bool isSecond = false) {
  SmallVector<double> coefficients = getCoefficients(
      terms, [&](double k) { return sign / (k * (k + order)); });
  // The sum of the digamma function at k + 1 and at k + order + 1.
  double weight = order - 2 * llvm::numbers::egamma;
  for (auto [k, coefficient] : llvm::enumerate(coefficients)) {
    coefficient *= isSecond ? weight / 2 : 1;
    auto next = static_cast<double>(k + 1);
    weight += 1 / next + 1 / (next + order);
  }
  Formula sum = sumPowers(x * x * 0.25, coefficients);
  return order ? sum * x * 0.5 : sum;
}

/// Hankel's coefficients of the powers of `1 / x`.
static SmallVector<double> getAsymptotic(double order, int terms) {
  return getCoefficients(terms, [&](double k) {
    return (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k);
  });
}

/// Below this the ascending series of J and Y lose less to cancellation than
/// Hankel's lack. Either is then right to about 1e-11.
static constexpr double kOscillates = 12.5;

/// `P cos(x - phase) - Q sin(x - phase)`, with Hankel's P and Q.
static Formula sumWave(const Formula &x, double order, double phase) {
  std::array<SmallVector<double>, 2> parts;
  for (auto [k, coefficient] : llvm::enumerate(getAsymptotic(order, 24)))
    parts[k % 2].push_back(coefficient);
  Formula square = x.like(-1) / (x * x);
  Formula cosine = x.apply(Unary::Cos), sine = x.apply(Unary::Sin);
  return sumPowers(square, parts[0]) *
             (cosine * std::cos(phase) + sine * std::sin(phase)) -
         sumPowers(square, parts[1]) / x *
             (sine * std::cos(phase) - cosine * std::sin(phase));
}

static Formula getFarWave(const Formula &x, int order, bool isSecond) {
  return sumWave(x, order, (2 * (order + isSecond) + 1) * kPi / 4) *
         (x.like(2 / kPi) / x).apply(Unary::Sqrt);
}

static Formula withParity(const Formula &value, const Formula &x, int order) {
  return order ? (-value).where(x < 0, value) : value;
}

static Formula getJ(const Formula &x, int order) {
  Formula size = x.apply(Unary::Abs);
  return withParity(
      sumAscending(size, order, -1, 32)
          .where(size < kOscillates, getFarWave(size, order, false)),
      x, order);
}

/// The ascending series that Y and K share, but for a factor and the pole.
static Formula sumLogarithmic(const Formula &x, int order, double sign,
                              int terms) {
  return (x * 0.5).apply(Unary::Log) * sumAscending(x, order, sign, terms) -
         sumAscending(x, order, sign, terms, /*isSecond=*/true);
}

static Formula getY(const Formula &x, int order) {
  Formula near = sumLogarithmic(x, order, -1, 32);
  near = (order ? near - x.like(1) / x : near) * (2 / kPi);
  return near.where(x < kOscillates, getFarWave(x, order, true))
      .where(x != 0, -kInfinity);
}

static Formula getScaledI(const Formula &x, int order) {
  constexpr double kLarge = 18;
  Formula size = x.apply(Unary::Abs);
  Formula far = sumPowers(x.like(-1) / size, getAsymptotic(order, 28)) /
                (size * (2 * kPi)).apply(Unary::Sqrt);
  Formula near = sumAscending(size, order, 1, 36) * (-size).apply(Unary::Exp);
  return withParity(near.where(size < kLarge, far), x, order);
}

/// `exp(x) K(x)` for an `x` of two or more. With `u^2 = x (cosh t - 1)` its
/// integral is a smooth bell, on which the trapezoidal rule is exact in f64.
static Formula integrateK(const Formula &x, double order) {
  constexpr double kStep = 0.35;
  constexpr int kPoints = 18;
  Formula sum = x.like(0);
  for (int point = 0; point < kPoints; ++point) {
    double square = std::pow(point * kStep, 2);
    Formula term = (x * 2 + square).apply(Unary::Rsqrt),
            height = x.like(square) / x + 1;
    if (order != 0)
      term = term *
             (order == 1
                  ? height
                  : (height.apply(Unary::Acosh) * order).apply(Unary::Cosh));
    sum = sum + term * (std::exp(-square) * kStep * (point ? 2 : 1));
  }
  return sum;
}

static Formula getScaledK(const Formula &x, int order) {
  Formula near = sumLogarithmic(x, order, 1, 14);
  near = (order ? near + x.like(1) / x : -near) * x.apply(Unary::Exp);
  return near.where(x < 2, integrateK(x, order)).where(x != 0, kInfinity);
}

static Formula getAiry(const Formula &x) {
  Formula size = x.apply(Unary::Abs), root = size.apply(Unary::Sqrt),
          cube = x * x * x;
  Formula zeta = size * root * (2.0 / 3);
  auto sumCubes = [&](double shift) {
    return sumPowers(cube, getCoefficients(32, [&](double k) {
                       return 1 / (3 * k * (3 * k + shift));
                     }));
  };
  Formula near = sumCubes(-1) / (std::cbrt(9) * std::tgamma(2.0 / 3)) -
                 sumCubes(1) * x / (std::cbrt(3) * std::tgamma(1.0 / 3));
  Formula right = integrateK(zeta, 1.0 / 3) * (-zeta).apply(Unary::Exp) * root /
                  (kPi * std::sqrt(3));
  Formula left =
      sumWave(zeta, 1.0 / 3, kPi / 4) * (root * kPi).apply(Unary::Rsqrt);
  return near.where(zeta < 2, right)
      .where(x > 0, near.where(zeta < kOscillates, left));
}

void graft::addBesselRules(AtenRules &rules) {
  for (int order : {0, 1}) {
    auto add = [&](const char *pattern,
                   Formula (*function)(const Formula &, int)) {
      rules.add(llvm::formatv(pattern, order).str(),
                computeInDouble(
                    [=](const Formula &x) { return function(x, order); }));
    };
    add("special_bessel_j{0}", getJ);
    add("special_bessel_y{0}", getY);
    add("special_i{0}e", getScaledI);
    add("special_scaled_modified_bessel_k{0}", getScaledK);
    add(order ? "special_i{0} special_modified_bessel_i{0}"
              : "i{0} special_modified_bessel_i{0}",
        [](const Formula &x, int n) {
          return getScaledI(x, n) * x.apply(Unary::Abs).apply(Unary::Exp);
        });
    add("special_modified_bessel_k{0}", [](const Formula &x, int n) {
      return getScaledK(x, n) * (-x).apply(Unary::Exp);
    });
  }
  rules.add("special_airy_ai", computeInDouble(getAiry));
  rules.add("special_spherical_bessel_j0",
            computeInDouble([](const Formula &x) {
              return (x.apply(Unary::Sin) / x)
                  .where(x != 0, 1)
                  .where(x.apply(Unary::Abs) != kInfinity, 0);
            }));
}
