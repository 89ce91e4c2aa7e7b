//===- Formula.h - Elementwise typed ops, written as arithmetic -*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_FORMULA_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_FORMULA_H

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// A tensor whose operators build ops. The other operand is a tensor of the
/// same element type, a number or a size, and is broadcast.
class Formula {
public:
  using Value = mlir::Value;

  Formula(TensorBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  operator Value() const { return value; }

  /// The operand as a tensor of this one's element type.
  Formula like(Value other) const { return {*builder, other}; }
  Formula like(const IndexExpr &size) const {
    return like(builder->size(size, getElement()));
  }
  template <typename Number,
            typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Formula like(Number number) const {
    if constexpr (std::is_integral_v<Number>)
      return like(IndexExpr(number));
    else
      return like(builder->full({}, getElement(), number));
  }

  mlir::Type getElement() const { return mlir::getElementTypeOrSelf(value); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(getElement()); }
  Formula to(mlir::Type element) const {
    return like(builder->convert(value, element));
  }
  Formula apply(UnaryKind kind) const {
    return like(builder->unary(kind, value));
  }
  template <typename Other>
  Formula apply(BinaryKind kind, const Other &other) const {
    return like(builder->binary(kind, value, Value(like(other))));
  }
  template <typename Other>
  Formula apply(Predicate predicate, const Other &other) const {
    return like(builder->compare(predicate, value, Value(like(other))));
  }
  /// This where `condition` holds, and `other` elsewhere.
  template <typename Other>
  Formula where(Value condition, const Other &other) const {
    return like(builder->select(condition, value, like(other)));
  }
  Formula isNan() const { return apply(Predicate::Ne, value); }

  Formula operator-() const { return apply(UnaryKind::Neg); }
  Formula operator~() const { return apply(UnaryKind::Not); }
#define GRAFT_OPERATOR(symbol, kind)                                           \
  template <typename Other>                                                    \
  Formula operator symbol(const Other &other) const {                          \
    return apply(kind, other);                                                 \
  }
  GRAFT_OPERATOR(+, BinaryKind::Add)
  GRAFT_OPERATOR(-, BinaryKind::Sub)
  GRAFT_OPERATOR(*, BinaryKind::Mul)
  GRAFT_OPERATOR(/, BinaryKind::Div)
  GRAFT_OPERATOR(%, BinaryKind::Rem)
  GRAFT_OPERATOR(&, BinaryKind::And)
  GRAFT_OPERATOR(|, BinaryKind::Or)
  GRAFT_OPERATOR(==, Predicate::Eq)
  GRAFT_OPERATOR(!=, Predicate::Ne)
  GRAFT_OPERATOR(<, Predicate::Lt)
  GRAFT_OPERATOR(<=, Predicate::Le)
  GRAFT_OPERATOR(>, Predicate::Gt)
  GRAFT_OPERATOR(>=, Predicate::Ge)
#undef GRAFT_OPERATOR

private:
  TensorBuilder *builder;
  Value value;
};

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_FORMULA_H
