//===- ScalarMath.cpp - What typed ops do to one element ------------------===//

#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace graft;

static Value buildGelu(ImplicitLocOpBuilder &b, Value x, bool approximate) {
  auto constant = [&](double value) -> Value {
    return arith::ConstantOp::create(b, b.getFloatAttr(x.getType(), value));
  };
  auto mul = [&](Value lhs, Value rhs) -> Value {
    return arith::MulFOp::create(b, lhs, rhs);
  };
  Value gate;
  if (approximate) {
    Value cube = mul(mul(x, x), x);
    Value sum = arith::AddFOp::create(b, x, mul(cube, constant(0.044715)));
    gate = math::TanhOp::create(
        b, mul(sum, constant(std::sqrt(2 / llvm::numbers::pi))));
  } else {
    gate = math::ErfOp::create(b, mul(x, constant(llvm::numbers::inv_sqrt2)));
  }
  Value half = mul(x, constant(0.5));
  return mul(half, arith::AddFOp::create(b, gate, constant(1)));
}

Value graft::buildUnary(ImplicitLocOpBuilder &b, UnaryKind kind, Value x) {
  Type type = x.getType();
  bool real = isa<FloatType>(type);
  switch (kind) {
  case UnaryKind::Abs:
    // `math.absi` has no lowering to NVVM but for 32 bits.
    return real
               ? Value(math::AbsFOp::create(b, x))
               : arith::MaxSIOp::create(b, x, buildUnary(b, UnaryKind::Neg, x));
  case UnaryKind::Ceil:
    return math::CeilOp::create(b, x);
  case UnaryKind::Cos:
    return math::CosOp::create(b, x);
  case UnaryKind::Erf:
    return math::ErfOp::create(b, x);
  case UnaryKind::Exp:
    return math::ExpOp::create(b, x);
  case UnaryKind::Floor:
    return math::FloorOp::create(b, x);
  case UnaryKind::Gelu:
  case UnaryKind::GeluTanh:
    return buildGelu(b, x, kind == UnaryKind::GeluTanh);
  case UnaryKind::Log:
    return math::LogOp::create(b, x);
  case UnaryKind::Neg:
    if (real)
      return arith::NegFOp::create(b, x);
    return arith::SubIOp::create(
        b, arith::ConstantOp::create(b, b.getZeroAttr(type)), x);
  case UnaryKind::Not: {
    APInt ones = APInt::getAllOnes(type.getIntOrFloatBitWidth());
    return arith::XOrIOp::create(
        b, x, arith::ConstantOp::create(b, b.getIntegerAttr(type, ones)));
  }
  case UnaryKind::Relu: {
    // This keeps NaN and minus zero, as PyTorch does.
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
    return arith::SelectOp::create(b, buildCompare(b, Predicate::Lt, x, zero),
                                   zero, x);
  }
  case UnaryKind::Rsqrt:
    return math::RsqrtOp::create(b, x);
  case UnaryKind::Sigmoid: {
    Value one = arith::ConstantOp::create(b, b.getOneAttr(type));
    Value decay = math::ExpOp::create(b, arith::NegFOp::create(b, x));
    return arith::DivFOp::create(b, one, arith::AddFOp::create(b, decay, one));
  }
  case UnaryKind::Sin:
    return math::SinOp::create(b, x);
  case UnaryKind::Sqrt:
    return math::SqrtOp::create(b, x);
  case UnaryKind::Tanh:
    return math::TanhOp::create(b, x);
  }
  llvm_unreachable("every kind is handled");
}

template <typename FloatOp, typename IntegerOp, typename BoolOp = IntegerOp>
static Value buildByType(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  if (isa<FloatType>(lhs.getType()))
    return FloatOp::create(b, lhs, rhs);
  if (lhs.getType().isInteger(1))
    return BoolOp::create(b, lhs, rhs);
  return IntegerOp::create(b, lhs, rhs);
}

Value graft::buildBinary(ImplicitLocOpBuilder &b, BinaryKind kind, Value lhs,
                         Value rhs) {
  using namespace arith;
  switch (kind) {
  case BinaryKind::Add:
    return buildByType<AddFOp, AddIOp, OrIOp>(b, lhs, rhs);
  case BinaryKind::Sub:
    return buildByType<SubFOp, SubIOp>(b, lhs, rhs);
  case BinaryKind::Mul:
    return buildByType<MulFOp, MulIOp, AndIOp>(b, lhs, rhs);
  case BinaryKind::Max:
    return buildByType<MaximumFOp, MaxSIOp, OrIOp>(b, lhs, rhs);
  case BinaryKind::Min:
    return buildByType<MinimumFOp, MinSIOp, AndIOp>(b, lhs, rhs);
  case BinaryKind::Div:
    return DivFOp::create(b, lhs, rhs);
  case BinaryKind::Pow:
    return math::PowFOp::create(b, lhs, rhs);
  case BinaryKind::And:
    return AndIOp::create(b, lhs, rhs);
  case BinaryKind::Or:
    return OrIOp::create(b, lhs, rhs);
  case BinaryKind::Xor:
    return XOrIOp::create(b, lhs, rhs);
  }
  llvm_unreachable("every kind is handled");
}

Value graft::buildCompare(ImplicitLocOpBuilder &b, Predicate predicate,
                          Value lhs, Value rhs) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  static const F real[] = {F::OEQ, F::UNE, F::OLT, F::OLE, F::OGT, F::OGE};
  static const I whole[] = {I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge};
  static const I truth[] = {I::eq, I::ne, I::ult, I::ule, I::ugt, I::uge};
  auto position = static_cast<unsigned>(predicate);
  if (isa<FloatType>(lhs.getType()))
    return arith::CmpFOp::create(b, real[position], lhs, rhs);
  return arith::CmpIOp::create(
      b, (lhs.getType().isInteger(1) ? truth : whole)[position], lhs, rhs);
}

Value graft::buildCast(ImplicitLocOpBuilder &b, Value x, Type to) {
  Type from = x.getType();
  if (from == to)
    return x;
  // Half types convert only to and from f32, as in PyTorch.
  if (getComputeType(from) != from)
    return buildCast(b, arith::ExtFOp::create(b, b.getF32Type(), x), to);
  if (getComputeType(to) != to)
    return arith::TruncFOp::create(b, to, buildCast(b, x, b.getF32Type()));
  if (to.isInteger(1))
    return buildCompare(b, Predicate::Ne, x,
                        arith::ConstantOp::create(b, b.getZeroAttr(from)));
  bool widens = from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
  if (isa<FloatType>(from) && isa<FloatType>(to))
    return widens ? Value(arith::ExtFOp::create(b, to, x))
                  : arith::TruncFOp::create(b, to, x);
  if (isa<FloatType>(from)) {
    Type whole = to.isInteger(64) ? to : b.getI32Type();
    return buildCast(b, arith::FPToSIOp::create(b, whole, x), to);
  }
  if (isa<FloatType>(to))
    return from.isInteger(1) ? Value(arith::UIToFPOp::create(b, to, x))
                             : arith::SIToFPOp::create(b, to, x);
  if (from.isInteger(1))
    return arith::ExtUIOp::create(b, to, x);
  return widens ? Value(arith::ExtSIOp::create(b, to, x))
                : arith::TruncIOp::create(b, to, x);
}

TypedAttr graft::getNeutralElement(BinaryKind kind, Type element) {
  Builder builder(element.getContext());
  bool least = kind == BinaryKind::Max;
  if (kind == BinaryKind::Add || (least && element.isInteger(1)))
    return builder.getZeroAttr(element);
  if (kind == BinaryKind::Mul || element.isInteger(1))
    return builder.getOneAttr(element);
  if (auto real = dyn_cast<FloatType>(element))
    return builder.getFloatAttr(
        element, APFloat::getInf(real.getFloatSemantics(), least));
  unsigned width = element.getIntOrFloatBitWidth();
  return builder.getIntegerAttr(element, least
                                             ? APInt::getSignedMinValue(width)
                                             : APInt::getSignedMaxValue(width));
}
