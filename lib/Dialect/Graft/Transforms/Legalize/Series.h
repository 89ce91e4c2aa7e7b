//===- Series.h - What the rules for special functions share ----*- C++ -*-===//

#ifndef GRAFT_LIB_LEGALIZE_SERIES_H
#define GRAFT_LIB_LEGALIZE_SERIES_H

#include "AtenCall.h"

namespace graft {

inline constexpr double kPi = llvm::numbers::pi;
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// A rule that computes a function of 'self', or of 'x', in f64.
inline AtenRule
computeInDouble(const std::function<Formula(const Formula &)> &function) {
  return [=](AtenCall &call) {
    Formula x =
        call.operand(call.has("self") ? "self" : "x", call.getResultElement());
    return call.finish(function(x.to(call.getF64Type())));
  };
}

/// The sum of `coefficients[k] * x^k`.
inline Formula sumPowers(const Formula &x,
                         llvm::ArrayRef<double> coefficients) {
  Formula sum = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = sum * x + coefficient;
  return sum;
}

/// `count` coefficients from one, each `ratio(k)` times the one before.
template <typename Ratio>
llvm::SmallVector<double> getCoefficients(int count, Ratio ratio) {
  llvm::SmallVector<double> all{1};
  for (int k = 1; k < count; ++k)
    all.push_back(all.back() * ratio(static_cast<double>(k)));
  return all;
}

/// The greatest of some counts, at least zero, as a size that the host reads.
inline IndexExpr readGreatest(AtenCall &call, const Formula &counts) {
  Formula greatest = counts.like(call.reduce(
      BinaryKind::Max, counts, llvm::to_vector(llvm::seq(getRank(counts)))));
  return call.readSize(greatest.apply(BinaryKind::Max, 0));
}

} // namespace graft

#endif // GRAFT_LIB_LEGALIZE_SERIES_H
