//===- Real.cpp - Arithmetic on lanes, written as formulas ----------------===//

#include "Real.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::CmpFPredicate;

namespace graft::elementary {

template <typename Op, typename... Arguments>
static Operand create(const Operand &beside, Arguments... arguments) {
  return {beside.builder, Op::create(*beside.builder, arguments...)};
}

static Operand splat(const Operand &like, TypedAttr number) {
  if (auto vector = dyn_cast<VectorType>(like.value.getType()))
    number = DenseElementsAttr::get(vector, Attribute(number));
  return create<arith::ConstantOp>(like, number);
}

static Operand bitcast(const Operand &x, Type element) {
  auto vector = dyn_cast<VectorType>(x.value.getType());
  return create<arith::BitcastOp>(x, vector ? vector.clone(element) : element,
                                  x.value);
}

/// Turns the plain numbers among the operands of one op into constants.
static void unify(ArrayRef<Real *> operands) {
  const auto *typed = llvm::find_if(operands, [](Real *x) { return x->value; });
  assert(typed != operands.end() && "one operand must give the type");
  for (Real *operand : operands)
    if (!operand->value)
      *operand = (*typed)->like(operand->number);
}

template <typename Op, typename... Rest>
static Real apply(Real first, Rest... rest) {
  unify({&first, &rest...});
  return Real(create<Op>(first, first.value, rest.value...));
}

static Mask compare(CmpFPredicate predicate, Real x, Real y) {
  unify({&x, &y});
  return {create<arith::CmpFOp>(x, predicate, x.value, y.value)};
}

template <typename Op, typename Integers>
static Integers combine(Integers x, Integers y) {
  return {create<Op>(x, x.value, y.value)};
}

Real Real::like(double constant) const {
  return Real(
      splat(*this, FloatAttr::get(getElementTypeOrSelf(value), constant)));
}

Bits Bits::like(uint64_t number) const {
  return {splat(*this, IntegerAttr::get(getElementTypeOrSelf(value), number))};
}

bool Real::isSingle() const { return getElementTypeOrSelf(value).isF32(); }

Real operator-(Real x) { return apply<arith::NegFOp>(x); }
Real operator+(Real x, Real y) { return apply<arith::AddFOp>(x, y); }
Real operator-(Real x, Real y) { return apply<arith::SubFOp>(x, y); }
Real operator*(Real x, Real y) { return apply<arith::MulFOp>(x, y); }
Real operator/(Real x, Real y) { return apply<arith::DivFOp>(x, y); }
Real fma(Real x, Real y, Real z) { return apply<math::FmaOp>(x, y, z); }
Real abs(Real x) { return apply<math::AbsFOp>(x); }
Real floor(Real x) { return apply<math::FloorOp>(x); }
Real sqrt(Real x) { return apply<math::SqrtOp>(x); }
Real copySign(Real magnitude, Real sign) {
  return apply<math::CopySignOp>(magnitude, sign);
}

Mask operator==(Real x, Real y) { return compare(CmpFPredicate::OEQ, x, y); }
Mask operator!=(Real x, Real y) { return compare(CmpFPredicate::UNE, x, y); }
Mask operator<(Real x, Real y) { return compare(CmpFPredicate::OLT, x, y); }
Mask operator<=(Real x, Real y) { return compare(CmpFPredicate::OLE, x, y); }
Mask operator&(Mask x, Mask y) { return combine<arith::AndIOp>(x, y); }
Mask operator|(Mask x, Mask y) { return combine<arith::OrIOp>(x, y); }
Mask operator!(Mask x) {
  return combine<arith::XOrIOp>(x, {splat(x, x.builder->getBoolAttr(true))});
}

Real select(Mask condition, Real onTrue, Real onFalse) {
  unify({&onTrue, &onFalse});
  return Real(create<arith::SelectOp>(condition, condition.value, onTrue.value,
                                      onFalse.value));
}

Bits toBits(Real x) {
  return {bitcast(x, x.builder->getIntegerType(x.isSingle() ? 32 : 64))};
}

Real fromBits(Bits bits) {
  Builder &b = *bits.builder;
  bool isSingle = getElementTypeOrSelf(bits.value).isInteger(32);
  return Real(bitcast(bits, isSingle ? b.getF32Type() : b.getF64Type()));
}

Bits operator+(Bits x, Bits y) { return combine<arith::AddIOp>(x, y); }
Bits operator-(Bits x, Bits y) { return combine<arith::SubIOp>(x, y); }
Bits operator&(Bits x, Bits y) { return combine<arith::AndIOp>(x, y); }
Bits operator^(Bits x, Bits y) { return combine<arith::XOrIOp>(x, y); }
Bits operator<<(Bits x, unsigned count) {
  return combine<arith::ShLIOp>(x, x.like(count));
}
Bits operator>>(Bits x, unsigned count) {
  return combine<arith::ShRUIOp>(x, x.like(count));
}

static Mask compareWithZero(arith::CmpIPredicate predicate, Bits x) {
  return {create<arith::CmpIOp>(x, predicate, x.value, x.like(0).value)};
}

Mask isOdd(Bits x) {
  return compareWithZero(arith::CmpIPredicate::ne, x & x.like(1));
}

Mask hasSignBit(Real x) {
  return compareWithZero(arith::CmpIPredicate::slt, toBits(x));
}

Real powerOfTwo(Real biased) {
  return fromBits(toBits(biased) << biased.getFractionBits());
}

static Real evaluate(ArrayRef<double> coefficients, Real x) {
  // Each step of Horner's rule waits for the one before, so a long polynomial
  // is cut into parts that run side by side.
  constexpr size_t kLongestChain = 8;
  if (coefficients.size() > kLongestChain) {
    size_t low = llvm::bit_floor(2 * coefficients.size() / 3);
    Real power = x;
    for (size_t degree = 1; degree < low; degree *= 2)
      power = power * power;
    return fma(evaluate(coefficients.drop_back(low), x), power,
               evaluate(coefficients.take_back(low), x));
  }
  Real sum = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = fma(sum, x, coefficient);
  return sum;
}

Real evaluate(const Table &polynomial, Real x) {
  return evaluate(x.pick(polynomial), x);
}

Real evaluateOdd(const Table &polynomial, Real x) {
  Real square = x * x;
  return fma(evaluate(polynomial, square), x * square, x);
}

} // namespace graft::elementary
