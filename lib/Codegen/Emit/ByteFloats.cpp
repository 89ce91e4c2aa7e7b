//===- ByteFloats.cpp - Floats of 8 bits, to and from f32 -----------------===//
//
// E5M2 is the upper byte of an f16. E4M3FN, divided by 256, has an f16's
// exponent and the first of its fraction bits, but a NaN in place of its
// greatest number.
//
//===----------------------------------------------------------------------===//

#include "graft/Codegen/Emit/LoopBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace graft;
using namespace mlir::arith;

static constexpr double kE4M3Scale = 256;

/// As in PyTorch, a number that is too large becomes an infinity if the type
/// has one, and otherwise its greatest number.
Value LoopBuilder::roundToByte(Value value, Type byte) {
  const llvm::fltSemantics &format = cast<FloatType>(byte).getFloatSemantics();
  double greatest = APFloat::getLargest(format).convertToDouble();
  auto number = [&](double x) {
    return constant(getF32Type(), x, getLaneCount(value));
  };
  auto exceeds = [&](Value x, Value limit) -> Value {
    return CmpFOp::create(*this, CmpFPredicate::OGT, x, limit);
  };
  Value size = apply<math::AbsFOp>(value), cap = number(2 * greatest);
  size = apply<arith::SelectOp>({exceeds(size, cap), cap, size});
  Value power = convert<arith::BitcastOp>(
      apply<AndIOp>({convert<arith::BitcastOp>(size, getI32Type()),
                     constant(getI32Type(), 0x7f800000)}),
      getF32Type());
  Value least = number(std::ldexp(1, APFloat::semanticsMinExponent(format)));
  power = apply<arith::SelectOp>({exceeds(least, power), least, power});
  // Adding this leaves no room for the bits that are to go.
  Value large = apply<MulFOp>(
      {power,
       number(std::ldexp(
           1, 24 - static_cast<int>(APFloat::semanticsPrecision(format))))});
  size = apply<SubFOp>({apply<AddFOp>({size, large}), large});
  Value beyond = number(APFloat::semanticsHasInf(format) ? INFINITY : greatest);
  size =
      apply<arith::SelectOp>({exceeds(size, number(greatest)), beyond, size});
  return apply<math::CopySignOp>({size, value});
}

Value LoopBuilder::encodeByte(Value value, Type byte) {
  auto word = [&](double bits) { return constant(getI16Type(), bits); };
  auto toHalf = [&](Value x) {
    return convert<arith::BitcastOp>(convert<TruncFOp>(x, getF16Type()),
                                     getI16Type());
  };
  if (isa<Float8E5M2Type>(byte))
    return resize(apply<ShRUIOp>({toHalf(value), word(8)}), getI8Type());
  Value half =
      toHalf(apply<MulFOp>({value, constant(getF32Type(), 1 / kE4M3Scale)}));
  Value sign = apply<AndIOp>({apply<ShRUIOp>({half, word(8)}), word(0x80)});
  Value size = apply<AndIOp>({apply<ShRUIOp>({half, word(7)}), word(0x7f)});
  Value isNan = CmpFOp::create(*this, CmpFPredicate::UNO, value, value);
  return resize(
      apply<OrIOp>({sign, apply<arith::SelectOp>({isNan, word(0x7f), size})}),
      getI8Type());
}

Value LoopBuilder::decodeByte(Value bits, Type byte) {
  auto word = [&](double number) {
    return constant(getI16Type(), number, getLaneCount(bits));
  };
  auto fromHalf = [&](Value x) {
    return convert<ExtFOp>(convert<arith::BitcastOp>(x, getF16Type()),
                           getF32Type());
  };
  Value wide = convert<ExtSIOp>(bits, getI16Type());
  if (isa<Float8E5M2Type>(byte))
    return fromHalf(apply<ShLIOp>({wide, word(8)}));
  // The extension has also put the sign in the exponent's first bit.
  Value half = apply<AndIOp>({apply<ShLIOp>({wide, word(7)}), word(~0x4000)});
  Value isNan = CmpIOp::create(*this, CmpIPredicate::eq,
                               apply<AndIOp>({wide, word(0x7f)}), word(0x7f));
  half = apply<arith::SelectOp>({isNan, word(0x7e00), half});
  return apply<MulFOp>({fromHalf(half), constant(getF32Type(), kE4M3Scale)});
}
