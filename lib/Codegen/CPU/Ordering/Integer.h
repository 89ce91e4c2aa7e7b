//===- Integer.h - A kernel's integers, written as arithmetic ---*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_ORDERING_INTEGER_H
#define GRAFT_LIB_CODEGEN_CPU_ORDERING_INTEGER_H

#include "graft/Codegen/Emit/LoopBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace graft {

/// An integer or a vector of them, whose operators build ops. The other operand
/// has the same element type, or is a number or an index. Comparisons are
/// signed, but `>>` and `/` are not.
///
/// Unlike an `IndexExpr`, it may follow from data and take all 64 bits.
class Integer {
public:
  using Value = mlir::Value;
  using Test = mlir::arith::CmpIPredicate;

  Integer(LoopBuilder &builder, Value value) : b(&builder), value(value) {}
  /// An i64.
  Integer(LoopBuilder &builder, const IndexExpr &expr)
      : b(&builder), value(builder.index(expr)) {}
  Integer(LoopBuilder &builder, int64_t number)
      : Integer(builder, IndexExpr(number)) {}
  operator Value() const { return value; }

  Integer like(Value other) const { return {*b, other}; }
  Integer like(const IndexExpr &expr) const {
    return like(b->index(expr, mlir::getElementTypeOrSelf(value)));
  }
  Integer like(int64_t number) const { return like(IndexExpr(number)); }
  Integer widen() const { return like(b->resize(value, b->getI64Type())); }

  template <typename Op, typename Other>
  Integer apply(const Other &other) const {
    return like(b->apply<Op>({value, like(other)}));
  }
  template <typename Other>
  Integer compare(Test test, const Other &other) const {
    Value rhs = b->splat(like(other), getLaneCount(value));
    Value lhs = b->splat(value, getLaneCount(rhs));
    return like(mlir::arith::CmpIOp::create(*b, test, lhs, rhs).getResult());
  }
  /// This where `condition` holds, and `other` elsewhere.
  template <typename Other>
  Integer where(Value condition, const Other &other) const {
    return like(
        b->apply<mlir::arith::SelectOp>({condition, value, like(other)}));
  }
  /// For a condition, the i64 one or zero.
  Integer count() const {
    return like(b->convert<mlir::arith::ExtUIOp>(value, b->getI64Type()));
  }
  /// The bits that an unsigned i64 needs.
  Integer getBitWidth() const {
    return like(64) - b->apply<mlir::math::CountLeadingZerosOp>(value);
  }

  Integer operator~() const { return *this ^ -1; }
#define GRAFT_OPERATION(name, Op)                                              \
  template <typename Other>                                                    \
  Integer name(const Other &other) const {                                     \
    return apply<mlir::arith::Op>(other);                                      \
  }
  GRAFT_OPERATION(min, MinSIOp)
  GRAFT_OPERATION(max, MaxSIOp)
  GRAFT_OPERATION(operator+, AddIOp)
  GRAFT_OPERATION(operator-, SubIOp)
  GRAFT_OPERATION(operator*, MulIOp)
  GRAFT_OPERATION(operator/, DivUIOp)
  GRAFT_OPERATION(operator&, AndIOp)
  GRAFT_OPERATION(operator|, OrIOp)
  GRAFT_OPERATION(operator^, XOrIOp)
  GRAFT_OPERATION(operator<<, ShLIOp)
  GRAFT_OPERATION(operator>>, ShRUIOp)
#undef GRAFT_OPERATION
#define GRAFT_COMPARISON(name, test)                                           \
  template <typename Other>                                                    \
  Integer name(const Other &other) const {                                     \
    return compare(Test::test, other);                                         \
  }
  GRAFT_COMPARISON(operator==, eq)
  GRAFT_COMPARISON(operator!=, ne)
  GRAFT_COMPARISON(operator<, slt)
  GRAFT_COMPARISON(operator<=, sle)
  GRAFT_COMPARISON(operator>, sgt)
  GRAFT_COMPARISON(operator>=, sge)
#undef GRAFT_COMPARISON

private:
  LoopBuilder *b;
  Value value;
};

/// What a loop carries from one round to the next.
using Integers = llvm::SmallVector<Integer>;

inline Integers asIntegers(LoopBuilder &b, mlir::ValueRange values) {
  return llvm::map_to_vector(
      values, [&](mlir::Value value) { return Integer(b, value); });
}

inline LoopBuilder::Values asValues(const Integers &integers) {
  return {integers.begin(), integers.end()};
}

/// `LoopBuilder::loopWhile`, for integers.
inline Integers
repeatWhile(LoopBuilder &b, const Integers &inits,
            llvm::function_ref<Integer(const Integers &)> test,
            llvm::function_ref<Integers(const Integers &)> body) {
  return asIntegers(b, b.loopWhile(
                           asValues(inits),
                           [&](mlir::ValueRange state) -> mlir::Value {
                             return test(asIntegers(b, state));
                           },
                           [&](mlir::ValueRange state) {
                             return asValues(body(asIntegers(b, state)));
                           }));
}

/// Nothing is known of such a variable but that it fits an address.
inline IndexExpr asIndex(LoopBuilder &b, Integer integer) {
  constexpr int64_t kAddresses = int64_t{1} << 48;
  return b.bind(integer, kAddresses);
}

/// `LoopBuilder::loop`, for integers.
inline Integers
repeatFor(LoopBuilder &b, Integer begin, Integer end, const Integers &inits,
          llvm::function_ref<Integers(Integer, const Integers &)> body) {
  IndexExpr first = asIndex(b, begin), limit = asIndex(b, end);
  auto round = [&](const IndexExpr &step, mlir::ValueRange state) {
    return asValues(body({b, step}, asIntegers(b, state)));
  };
  return asIntegers(b, b.loop(first, limit, limit, asValues(inits), round));
}

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_ORDERING_INTEGER_H
