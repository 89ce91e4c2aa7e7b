//===- Polynomials.cpp - Rules for orthogonal polynomials -----------------===//

#include "Series.h"

using namespace mlir;
using namespace graft;
using Values = AtenCall::Values;

namespace {
/// That of degree zero is one.
struct Family {
  std::function<Formula(const Formula &x)> getFirst;
  /// The one of degree `k + 1`, from the two before.
  Formula (*getNext)(const Formula &x, const Formula &k, const Formula &last,
                     const Formula &earlier);
  /// Whether it is moved from [-1, 1] to [0, 1].
  bool isShifted = false;
};
} // namespace

/// A loop up to the greatest degree. As in PyTorch, a negative degree gives
/// zero, and a polynomial that has overflowed into NaN stays that.
static AtenRule evaluate(const Family &family) {
  return [=](AtenCall &call) {
    Shape shape = call.getResultShape();
    Formula x = call.of(call.broadcast(call.computed("x"), shape));
    x = family.isShifted ? x + x - 1 : x;
    Formula degree = call.computed("n").apply(UnaryKind::Trunc);
    degree = degree.where(~degree.isNan(), -1).to(call.getI64Type());
    IndexExpr rounds = call.isLiteral("n")
                           ? IndexExpr(static_cast<int64_t>(std::clamp(
                                 call.number("n", 0) - 1, 0.0, 0x1p62)))
                           : readGreatest(call, degree - 1);
    Values pair{call.full(shape, x.getElement(), 1.0), family.getFirst(x)};
    pair = call.repeat(
        rounds, pair, [&](const IndexExpr &round, const Values &before) {
          Formula last = x.like(before[1]);
          Formula next =
              family.getNext(x, x.like(round + 1), last, x.like(before[0]));
          return Values{last, next.where(degree > round + 1, last)};
        });
    return call.finish(
        x.like(pair[1]).where(degree > 0, (degree == 0).to(x.getElement())));
  };
}

void graft::addPolynomialRules(AtenRules &rules) {
  using F = const Formula &;
  auto add = [&](const Twine &name, const Family &family) {
    for (StringRef overload : {"", ".x_scalar", ".n_scalar"})
      rules.add(("special_" + name + overload).str(), evaluate(family));
  };
  auto line = [](double slope, double start) {
    return [=](F x) { return x * slope + start; };
  };
  for (auto [kind, slope, start] :
       {std::tuple("t", 1, 0), {"u", 2, 0}, {"v", 2, -1}, {"w", 2, 1}})
    for (bool isShifted : {false, true})
      add(Twine(isShifted ? "shifted_" : "") + "chebyshev_polynomial_" + kind,
          {line(slope, start),
           [](F x, F, F last, F earlier) { return (x + x) * last - earlier; },
           isShifted});
  add("hermite_polynomial_h", {line(2, 0), [](F x, F k, F last, F earlier) {
                                 return (x + x) * last - (k + k) * earlier;
                               }});
  add("hermite_polynomial_he", {line(1, 0), [](F x, F k, F last, F earlier) {
                                  return x * last - k * earlier;
                                }});
  add("laguerre_polynomial_l",
      {line(-1, 1), [](F x, F k, F last, F earlier) {
         return ((k + k + (-x + 1)) * last - k * earlier) / (k + 1);
       }});
  add("legendre_polynomial_p",
      {line(1, 0), [](F x, F k, F last, F earlier) {
         return ((k + k + 1) * x * last - k * earlier) / (k + 1);
       }});
}
