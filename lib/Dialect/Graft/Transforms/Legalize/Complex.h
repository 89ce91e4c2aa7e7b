//===- Complex.h - Complex numbers as pairs of real ones --------*- C++ -*-===//

#ifndef GRAFT_LIB_LEGALIZE_COMPLEX_H
#define GRAFT_LIB_LEGALIZE_COMPLEX_H

#include "AtenCall.h"

namespace graft {

struct Complex {
  Complex operator+(const Complex &other) const {
    return {re + other.re, im + other.im};
  }
  Complex operator*(const Complex &other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  Complex operator*(const Formula &real) const {
    return {re * real, im * real};
  }
  Complex conjugate() const { return {re, -im}; }
  /// Does the same to both parts.
  template <typename Function>
  Complex map(Function function) const {
    return {re.like(function(re)), im.like(function(im))};
  }

  Formula re, im;
};

/// Whether the op takes or gives a tensor of complex numbers.
bool isComplex(AtenOp op);
/// The type of the parts of the call's result, or else of its first tensor.
mlir::Type getPartType(AtenCall &call);
/// A tensor or a number, real or not, with parts of that type.
Complex getComplex(AtenCall &call, llvm::StringRef name);
/// The call's result with these parts.
mlir::Value finishComplex(AtenCall &call, const Complex &value);
Complex multiplyMatrices(TensorBuilder &b, const Complex &lhs,
                         const Complex &rhs);

/// The rules for the ops for which `isComplex` holds. Some apply a rule of
/// `real` to each part, so that must outlive them.
void addComplexRules(AtenRules &rules, const AtenRules &real);
void addFourierRules(AtenRules &rules);

} // namespace graft

#endif // GRAFT_LIB_LEGALIZE_COMPLEX_H
