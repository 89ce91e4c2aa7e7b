//===- Division.cpp - Rules for rounded division and remainders -----------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// The argument 'other'. Dividing an integer by zero fails the call.
static Formula getDivisor(AtenCall &call) {
  Formula divisor = call.computed("other");
  auto constant = Value(divisor).getDefiningOp<FullOp>();
  auto number =
      constant ? dyn_cast<IntegerAttr>(constant.getValue()) : IntegerAttr();
  auto size = constant ? dyn_cast<SizeAttr>(constant.getValue()) : SizeAttr();
  if (divisor.isFloat() || (number && !number.getValue().isZero()) ||
      (size && call.ranges.isAtMost(1, size.getValue())))
    return divisor;
  Value used = call.broadcast(divisor != 0, call.getResultShape());
  CheckOp::create(call,
                  call.reduce(BinaryKind::Min, used,
                              llvm::to_vector(llvm::seq(getRank(used)))),
                  "ZeroDivisionError", StringAttr());
  return divisor;
}

/// Whether rounding the quotient down differs from rounding it towards zero.
static Formula roundsDown(const Formula &remainder, const Formula &divisor) {
  return (remainder != 0) & ((remainder < 0) != (divisor < 0));
}

static Value divideDown(AtenCall &call) {
  Formula x = call.computed("self"), y = getDivisor(call), remainder = x % y;
  Formula excess = roundsDown(remainder, y).to(x.getElement());
  if (!x.isFloat())
    return call.finish(x / y - excess);
  // As in Python, the quotient comes from the exact remainder.
  Formula near = (x - remainder) / y - excess,
          whole = near.apply(UnaryKind::Floor);
  whole = (whole + 1).where(near - whole > 0.5, whole);
  whole = whole.where(near != 0, x.like(0).apply(BinaryKind::Copysign, x / y));
  return call.finish(whole.where(y != 0, x / y));
}

static Value divide(AtenCall &call) {
  StringRef mode = call.string("rounding_mode");
  if (mode == "floor")
    return divideDown(call);
  Formula x = call.computed("self"), quotient = x / getDivisor(call);
  if (mode == "trunc" && quotient.isFloat())
    quotient = quotient.to(call.getResultElement()).apply(UnaryKind::Trunc);
  return call.finish(quotient);
}

void graft::addDivisionRules(AtenRules &rules) {
  rules.add("div.Tensor_mode div.Scalar_mode", divide);
  rules.add("floor_divide floor_divide.Scalar", divideDown);
  rules.add("fmod.Tensor fmod.Scalar", [](AtenCall &call) {
    Formula x = call.computed("self");
    return call.finish(x % getDivisor(call));
  });
  rules.add("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor",
            [](AtenCall &call) {
              Formula x = call.computed("self"), y = getDivisor(call),
                      remainder = x % y;
              return call.finish(
                  (remainder + y).where(roundsDown(remainder, y), remainder));
            });
}
