//===- Gamma.cpp - Rules for the gamma function and its relatives ---------===//

#include "Series.h"

using namespace mlir;
using namespace graft;
using Unary = UnaryKind;
using Values = AtenCall::Values;

/// From this on, the asymptotic series are exact in f64.
static constexpr int kLarge = 10;
/// The Bernoulli numbers of 2, 4, 6 and so on.
static constexpr std::array kBernoulli{1.0 / 6,   -1.0 / 30,    1.0 / 42,
                                       -1.0 / 30, 5.0 / 66,     -691.0 / 2730,
                                       7.0 / 6,   -3617.0 / 510};

static Formula isWhole(const Formula &x) { return x == x.apply(Unary::Floor); }

/// Pi times the distance from the nearest integer.
static Formula getReducedAngle(const Formula &x) {
  return (x - x.apply(Unary::Round)) * kPi;
}

/// The sum of `B(2k) / divisor(2k) / x^(2k - 2)`.
template <typename Divisor>
static Formula sumBernoulli(const Formula &x, Divisor divisor) {
  SmallVector<double> coefficients;
  for (auto [k, number] : llvm::enumerate(kBernoulli))
    coefficients.push_back(number / divisor(2 * static_cast<double>(k + 1)));
  return sumPowers(x.like(1) / (x * x), coefficients);
}

/// Stirling's series, after the argument is reflected and stepped up.
static Formula getLogGamma(const Formula &x) {
  Formula z = x.where(x > 0, -x + 1), steps = z;
  for (int step = 1; step < kLarge; ++step)
    steps = steps * (z + step);
  Formula far = z.where(z >= kLarge, z + kLarge);
  Formula value =
      (far - 0.5) * far.apply(Unary::Log) - far + std::log(2 * kPi) / 2 +
      sumBernoulli(far, [](double n) { return n * (n - 1); }) / far -
      steps.where(z < kLarge, 1).apply(Unary::Log);
  value = value.where((z != 1) & (z != 2), 0);
  Formula sine = getReducedAngle(x).apply(Unary::Sin).apply(Unary::Abs);
  value = value.where(x > 0, (x.like(kPi) / sine).apply(Unary::Log) - value);
  return value.where(x.apply(Unary::Abs) != kInfinity, kInfinity);
}

static Formula getDigamma(const Formula &x) {
  Formula z = x.where(x > 0, -x + 1), far = z + kLarge;
  Formula value = far.apply(Unary::Log) - far.like(0.5) / far -
                  sumBernoulli(far, [](double n) { return n; }) / (far * far);
  for (int step = 0; step < kLarge; ++step)
    value = value - z.like(1) / (z + step);
  Formula reflected =
      value - x.like(kPi) / getReducedAngle(x).apply(Unary::Tan);
  Formula pole =
      x.like(kInfinity).apply(BinaryKind::Copysign, -x).where(x == 0, kNan);
  return value.where(x > 0, pole.where(isWhole(x), reflected));
}

/// Hurwitz's zeta function by the sum of Euler and Maclaurin, for a positive
/// `q`.
static Formula sumZeta(const Formula &s, const Formula &q) {
  Formula far = q + kLarge, last = far.apply(BinaryKind::Pow, -s);
  Formula sum = last * far / (s - 1) + last * 0.5, term = last * s / far * 0.5;
  for (auto [k, number] : llvm::enumerate(kBernoulli)) {
    double order = 2 * static_cast<double>(k + 1);
    sum = sum + term * number;
    term = term * (s + (order - 1)) * (s + order) /
           (far * far * ((order + 1) * (order + 2)));
  }
  sum = sum.where(last != 0, 0);
  for (int step = kLarge - 1; step >= 0; --step)
    sum = sum + (q + step).apply(BinaryKind::Pow, -s);
  return sum;
}

/// The terms with a negative base are added one at a time.
static Formula getZeta(AtenCall &call, const Formula &s, const Formula &q) {
  Formula isRegular = (q > 0) | (~isWhole(q) & isWhole(s));
  Formula steps = (-q).apply(Unary::Ceil).where(isRegular & (q < 0), 0);
  Formula sum = sumZeta(s, q + steps);
  sum = call.of(call.repeat(
      readGreatest(call, steps.to(call.getI64Type())), {sum},
      [&](const IndexExpr &step, const Values &carried) {
        return Values{
            (q + step).apply(BinaryKind::Pow, -s).where(steps > step, 0) +
            carried[0]};
      })[0]);
  sum = sum.where(isRegular, q.like(kInfinity).where(isWhole(q), kNan));
  return sum.where(s > 1, s.like(kInfinity).where(s == 1, kNan));
}

static Formula getTrigamma(const Formula &x) {
  Formula value = sumZeta(x.like(2), x.where(x > 0, -x + 1));
  Formula ratio = x.like(kPi) / (x * kPi).apply(Unary::Sin);
  return value.where(x > 0, ratio * ratio - value);
}

static Value takePolygamma(AtenCall &call) {
  int64_t order = call.constant("n");
  return computeInDouble([&](const Formula &x) {
    if (order < 2)
      return order ? getTrigamma(x) : getDigamma(x);
    double next = static_cast<double>(order) + 1;
    return getZeta(call, x.like(next), x) *
           (std::tgamma(next) * (order % 2 ? 1 : -1));
  })(call);
}

/// The regularized incomplete gamma functions: a series below `a + 1`, and
/// Legendre's continued fraction, evaluated from its end, above.
static AtenRule integrateGamma(bool isUpper) {
  return [=](AtenCall &call) {
    constexpr double kMostRounds = 1e6;
    auto get = [&](StringRef name) {
      return call.of(call.broadcast(call.computed(name).to(call.getF64Type()),
                                    call.getResultShape()));
    };
    Formula a = get("self"), x = get("other");
    // Both converge slowest near the border, in about 9 sqrt(a) rounds.
    Formula needed =
        a.apply(BinaryKind::Min, x * 2).apply(Unary::Sqrt) * 12 + 100;
    IndexExpr rounds = readGreatest(
        call, needed.where(needed < kMostRounds, 0).to(call.getI64Type()));
    Value zeros = call.full(getShape(a), a.getElement(), 0.0);
    Values tails = call.repeat(
        rounds, {zeros, zeros},
        [&](const IndexExpr &round, const Values &tail) {
          Formula k = a.like(rounds - round);
          return Values{(a.like(tail[0]) + 1) * x / (a + k),
                        k * (a - k) / (x + k * 2 + 1 - a + tail[1])};
        });
    Formula scale =
        (a * x.apply(Unary::Log) - x - getLogGamma(a)).apply(Unary::Exp);
    Formula lower = scale * (a.like(tails[0]) + 1) / a,
            upper = scale / (x + 1 - a + tails[1]);
    Formula isLow = x < a + 1;
    Formula value = isUpper ? (-lower + 1).where(isLow, upper)
                            : lower.where(isLow, -upper + 1);
    Formula isNone = (x == 0) | (a == kInfinity),
            isAll = (a == 0) | (x == kInfinity);
    value =
        value.where(~isNone, isUpper ? 1 : 0).where(~isAll, isUpper ? 0 : 1);
    return call.finish(
        value.where((a >= 0) & (x >= 0) & ~(isNone & isAll & (a == x)), kNan));
  };
}

void graft::addGammaRules(AtenRules &rules) {
  rules.add("lgamma", computeInDouble(getLogGamma));
  rules.add("digamma", computeInDouble(getDigamma));
  rules.add("polygamma", takePolygamma);
  rules.add("special_zeta special_zeta.self_scalar special_zeta.other_scalar",
            [](AtenCall &call) {
              Formula s = call.computed("self").to(call.getF64Type());
              return call.finish(getZeta(
                  call, s, call.computed("other").to(call.getF64Type())));
            });
  rules.add("igamma", integrateGamma(/*isUpper=*/false));
  rules.add("igammac", integrateGamma(/*isUpper=*/true));
}
