//===- Bits.cpp - Rules that work on the bits of floats -------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

static Formula reinterpret(AtenCall &call, Value input, Type element) {
  if (getElementTypeOrSelf(input) == element)
    return call.of(input);
  return call.of(
      BitcastOp::create(call, getTensorType(getShape(input), element), input));
}

static Type getBitsType(Type element) {
  return IntegerType::get(element.getContext(),
                          element.getIntOrFloatBitWidth());
}

/// `Tensor.view` with a dtype. The bytes are little-endian.
static Value viewAsType(AtenCall &call) {
  Value input = call.getOperand(call.lookup("self"));
  Shape shape = call.getResultShape();
  if (!input || !isSizedTensor(input.getType()) || call.isDeclined())
    return call.decline("it does not take and give a tensor");
  Type from = getElementTypeOrSelf(input);
  Type to = getElementTypeOrSelf(call.getOp().getType(0));
  if (from.isInteger(1) || to.isInteger(1))
    return call.decline("it takes or gives the bytes of truth values");
  int64_t have = from.getIntOrFloatBitWidth(),
          want = to.getIntOrFloatBitWidth();
  Formula bits = isa<FloatType>(from)
                     ? reinterpret(call, input, getBitsType(from))
                     : call.of(input).to(getBitsType(from));
  Shape parts = have > want ? getShape(input) : shape;
  parts.push_back(std::max(have, want) / std::min(have, want));
  auto last = static_cast<int64_t>(parts.size()) - 1;
  Formula shifts = call.of(call.iota(parts, last)) * std::min(have, want);
  if (have > want) {
    bits = call.of(call.unsqueeze(bits, last))
               .apply(Binary::Shr, shifts.to(bits.getElement()));
  } else if (have < want) {
    Formula each = call.of(call.reshape(bits, parts)).to(call.getI64Type()) &
                   ((int64_t{1} << have) - 1);
    bits = call.of(
        call.reduce(Binary::Add, each.apply(Binary::Shl, shifts), last));
  }
  bits = call.of(call.reshape(bits.to(getBitsType(to)), shape));
  return isa<FloatType>(to) ? reinterpret(call, bits, to) : bits;
}

static Value stepTowards(AtenCall &call) {
  Type element = call.getResultElement();
  Formula x = call.operand("self", element), y = call.operand("other", element);
  if (!x.isFloat())
    return call.decline("it does not give floats");
  // From zero, the step goes to the side of the target.
  Formula start = x.where(x != 0, x.apply(Binary::Copysign, y));
  Formula bits = reinterpret(call, start, getBitsType(element));
  Formula grows = (x == 0) | ((x < y) == (x > 0));
  Formula next = reinterpret(call, (bits + 1).where(grows, bits - 1), element);
  return (x + y).where(x.isNan() | y.isNan(), y.where(x == y, next));
}

static Value splitExponent(AtenCall &call) {
  constexpr int64_t kFraction = 52, kField = 0x7ff, kHalf = 1022, kBoost = 64;
  Formula x = call.operand("self", call.getF64Type());
  Formula size = x.apply(UnaryKind::Abs);
  // A subnormal number is made a normal one first.
  Formula isTiny = size < std::numeric_limits<double>::min();
  Formula bits = reinterpret(
      call, (x * std::ldexp(1.0, kBoost)).where(isTiny, x), call.getI64Type());
  Formula exponent = (bits.apply(Binary::Shr, kFraction) & kField) - kHalf;
  Formula isOrdinary = (size > 0) & (size < kInfinity);
  call.give(1,
            (exponent - kBoost).where(isTiny, exponent).where(isOrdinary, 0));
  bits = (bits & ~(kField << kFraction)) | (kHalf << kFraction);
  return call.finish(
      reinterpret(call, bits, x.getElement()).where(isOrdinary, x));
}

void graft::addBitRules(AtenRules &rules) {
  rules.add("view.dtype view_copy.dtype", viewAsType);
  rules.add("nextafter", stepTowards);
  rules.add("frexp.Tensor", splitExponent);
}
