//===- ScalarMath.cpp - What typed ops do to one element ------------------===//

#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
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
  case UnaryKind::Acos:
    return math::AcosOp::create(b, x);
  case UnaryKind::Acosh:
    return math::AcoshOp::create(b, x);
  case UnaryKind::Asin:
    return math::AsinOp::create(b, x);
  case UnaryKind::Asinh:
    return math::AsinhOp::create(b, x);
  case UnaryKind::Atan:
    return math::AtanOp::create(b, x);
  case UnaryKind::Atanh:
    return math::AtanhOp::create(b, x);
  case UnaryKind::Ceil:
    return math::CeilOp::create(b, x);
  case UnaryKind::Cos:
    return math::CosOp::create(b, x);
  case UnaryKind::Cosh:
    return math::CoshOp::create(b, x);
  case UnaryKind::Erf:
    return math::ErfOp::create(b, x);
  case UnaryKind::Erfc:
    return math::ErfcOp::create(b, x);
  case UnaryKind::Exp:
    return math::ExpOp::create(b, x);
  case UnaryKind::Exp2:
    return math::Exp2Op::create(b, x);
  case UnaryKind::Expm1:
    return math::ExpM1Op::create(b, x);
  case UnaryKind::Floor:
    return math::FloorOp::create(b, x);
  case UnaryKind::Log10:
    return math::Log10Op::create(b, x);
  case UnaryKind::Log1p:
    return math::Log1pOp::create(b, x);
  case UnaryKind::Log2:
    return math::Log2Op::create(b, x);
  case UnaryKind::Round:
    return math::RoundEvenOp::create(b, x);
  case UnaryKind::Sinh:
    return math::SinhOp::create(b, x);
  case UnaryKind::Tan:
    return math::TanOp::create(b, x);
  case UnaryKind::Trunc:
    // `math.trunc` has no lowering to NVVM.
    return math::CopySignOp::create(
        b, math::FloorOp::create(b, math::AbsFOp::create(b, x)), x);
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
  case UnaryKind::Sigmoid:
  case UnaryKind::Silu: {
    Value one = arith::ConstantOp::create(b, b.getOneAttr(type));
    Value decay = math::ExpOp::create(b, arith::NegFOp::create(b, x));
    return arith::DivFOp::create(b, kind == UnaryKind::Silu ? x : one,
                                 arith::AddFOp::create(b, decay, one));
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
  if (isa<FloatType>(getElementTypeOrSelf(lhs)))
    return FloatOp::create(b, lhs, rhs);
  if (getElementTypeOrSelf(lhs).isInteger(1))
    return BoolOp::create(b, lhs, rhs);
  return IntegerOp::create(b, lhs, rhs);
}

namespace {
/// The integer operations that would trap, or be undefined, for some operands.
struct IntegerMath {
  Value constant(int64_t value) const {
    return arith::ConstantOp::create(b, b.getIntegerAttr(lhs.getType(), value));
  }
  Value is(Value value, Predicate predicate, int64_t number) const {
    return buildCompare(b, predicate, value, constant(number));
  }
  Value select(Value condition, Value onTrue, Value onFalse) const {
    return arith::SelectOp::create(b, condition, onTrue, onFalse);
  }

  Value divide(BinaryKind kind) const {
    Value isZero = is(rhs, Predicate::Eq, 0);
    Value isSpecial =
        arith::OrIOp::create(b, isZero, is(rhs, Predicate::Eq, -1));
    Value divisor = select(isSpecial, constant(1), rhs);
    if (kind == BinaryKind::Rem)
      return arith::RemSIOp::create(b, lhs, divisor);
    Value special = arith::MulIOp::create(b, lhs, rhs);
    return select(isSpecial, special, arith::DivSIOp::create(b, lhs, divisor));
  }

  Value shift(BinaryKind kind) const {
    Value most = constant(lhs.getType().getIntOrFloatBitWidth() - 1);
    Value count = arith::MinUIOp::create(b, rhs, most);
    if (kind == BinaryKind::Shr)
      return arith::ShRSIOp::create(b, lhs, count);
    Value fits = buildCompare(b, Predicate::Eq, count, rhs);
    Value shifted = arith::ShLIOp::create(b, lhs, count);
    return select(fits, shifted, constant(0));
  }

  Value raise() const {
    auto isSet = [&](int64_t bits) {
      return is(arith::AndIOp::create(b, rhs, constant(bits)), Predicate::Ne,
                0);
    };
    Value power = constant(1), square = lhs;
    for (unsigned bit : llvm::seq(lhs.getType().getIntOrFloatBitWidth() - 1)) {
      Value set = isSet(int64_t{1} << bit);
      power = select(set, arith::MulIOp::create(b, power, square), power);
      square = arith::MulIOp::create(b, square, square);
    }
    // Only one and minus one have a reciprocal, which is themselves.
    Value isUnit = is(buildUnary(b, UnaryKind::Abs, lhs), Predicate::Eq, 1);
    Value isWhole = arith::OrIOp::create(b, isUnit, is(rhs, Predicate::Ge, 0));
    return select(isWhole, power, constant(0));
  }

  ImplicitLocOpBuilder &b;
  Value lhs, rhs;
};
} // namespace

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011). The upper half of
/// its counter is zero.
static Value buildPhilox(ImplicitLocOpBuilder &b, Value key, Value counter) {
  using namespace arith;
  constexpr int kRounds = 10;
  constexpr uint32_t kFactors[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kBumps[] = {0x9E3779B9, 0xBB67AE85};
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  auto number = [&](Type type, uint32_t value) -> Value {
    return ConstantOp::create(
        b, b.getIntegerAttr(type, APInt(type.getIntOrFloatBitWidth(), value)));
  };
  Value half = number(i64, 32);
  auto low = [&](Value x) -> Value { return TruncIOp::create(b, i32, x); };
  auto high = [&](Value x) { return low(ShRUIOp::create(b, x, half)); };
  auto widen = [&](Value x) -> Value { return ExtUIOp::create(b, i64, x); };
  std::array<Value, 2> keys{low(key), high(key)};
  std::array<Value, 4> words{low(counter), high(counter), number(i32, 0),
                             number(i32, 0)};
  for (int round = 0; round < kRounds; ++round) {
    std::array<Value, 4> next;
    for (size_t pair : {0, 1}) {
      Value product = MulIOp::create(b, widen(words[2 - 2 * pair]),
                                     number(i64, kFactors[1 - pair]));
      Value mixed = XOrIOp::create(b, high(product), words[2 * pair + 1]);
      next[2 * pair] = XOrIOp::create(b, mixed, keys[pair]);
      next[2 * pair + 1] = low(product);
      keys[pair] = AddIOp::create(b, keys[pair], number(i32, kBumps[pair]));
    }
    words = next;
  }
  Value upper = ShLIOp::create(b, widen(words[1]), half);
  return OrIOp::create(b, upper, widen(words[0]));
}

Value graft::buildBinary(ImplicitLocOpBuilder &b, BinaryKind kind, Value lhs,
                         Value rhs) {
  using namespace arith;
  bool real = isa<FloatType>(getElementTypeOrSelf(lhs));
  IntegerMath integer{b, lhs, rhs};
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
    return real ? DivFOp::create(b, lhs, rhs) : integer.divide(kind);
  case BinaryKind::Rem:
    return real ? RemFOp::create(b, lhs, rhs) : integer.divide(kind);
  case BinaryKind::Pow:
    return real ? math::PowFOp::create(b, lhs, rhs) : integer.raise();
  case BinaryKind::Shl:
  case BinaryKind::Shr:
    return integer.shift(kind);
  case BinaryKind::Atan2:
    return math::Atan2Op::create(b, lhs, rhs);
  case BinaryKind::Copysign:
    return math::CopySignOp::create(b, lhs, rhs);
  case BinaryKind::And:
    return AndIOp::create(b, lhs, rhs);
  case BinaryKind::Or:
    return OrIOp::create(b, lhs, rhs);
  case BinaryKind::Xor:
    return XOrIOp::create(b, lhs, rhs);
  case BinaryKind::Philox:
    return buildPhilox(b, lhs, rhs);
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
  // Arithmetic takes only signless integers, which have the same bits.
  auto reinterpret = [&](Value value, Type type) {
    return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
  };
  if (from.isUnsignedInteger()) {
    Value bits = reinterpret(x, b.getIntegerType(from.getIntOrFloatBitWidth()));
    return buildCast(b,
                     from.isInteger(64)
                         ? bits
                         : arith::ExtUIOp::create(b, b.getI64Type(), bits),
                     to);
  }
  if (to.isUnsignedInteger())
    return reinterpret(buildCast(b, buildCast(b, x, b.getI64Type()),
                                 b.getIntegerType(to.getIntOrFloatBitWidth())),
                       to);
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
