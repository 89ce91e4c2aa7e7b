//===- Elementwise.cpp - Rules for pointwise operators --------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

/// An argument in the type that the result is computed in. A tensor is first
/// rounded to the result's type, but a Python number keeps its precision.
static Value getOperand(AtenCall &call, StringRef name) {
  Type element = call.getResultElement();
  if (call.isTensor(name))
    return call.widen(call.operand(name, element));
  return call.operand(name, getComputeType(element));
}

static Value finish(AtenCall &call, Value value) {
  return call.convert(value, call.getResultElement());
}

static AtenRule unary(UnaryKind kind) {
  return [=](AtenCall &call) {
    Value input = call.operand("self", call.getResultElement());
    bool rounds = kind == UnaryKind::Floor || kind == UnaryKind::Ceil;
    if (rounds && !isa<FloatType>(call.getResultElement()))
      return input;
    return call.unary(kind, input);
  };
}

static AtenRule binary(Binary kind, StringRef left = "self",
                       StringRef right = "other") {
  return [=](AtenCall &call) {
    Value lhs = getOperand(call, left), rhs = getOperand(call, right);
    if (!call.isOne("alpha"))
      rhs = call.binary(Binary::Mul, rhs, getOperand(call, "alpha"));
    return finish(call, call.binary(kind, lhs, rhs));
  };
}

static AtenRule logical(Binary kind) {
  return [=](AtenCall &call) {
    Value lhs = call.operand("self", call.getI1Type());
    return call.binary(kind, lhs, call.operand("other", call.getI1Type()));
  };
}

static AtenRule comparison(Predicate predicate) {
  return [=](AtenCall &call) {
    Type element = call.promote("self", "other");
    Value lhs = call.operand("self", element);
    return call.compare(predicate, lhs, call.operand("other", element));
  };
}

static Value clamp(AtenCall &call, StringRef low, StringRef high) {
  Value value = getOperand(call, "self");
  if (call.has(low))
    value = call.binary(Binary::Max, value, getOperand(call, low));
  if (call.has(high))
    value = call.binary(Binary::Min, value, getOperand(call, high));
  return finish(call, value);
}

static Value reciprocal(AtenCall &call, Value value) {
  return call.binary(Binary::Div,
                     call.full({}, getElementTypeOrSelf(value), 1.0), value);
}

/// PyTorch computes these exponents without `pow`, which changes the rounding.
static Value powerOfScalar(AtenCall &call) {
  if (!call.isLiteral("exponent"))
    return binary(Binary::Pow, "self", "exponent")(call);
  Value base = getOperand(call, "self");
  double exponent = call.number("exponent", 1);
  auto square = [&] { return call.binary(Binary::Mul, base, base); };
  Value power;
  if (exponent == 1)
    power = base;
  else if (exponent == 2)
    power = square();
  else if (exponent == 3)
    power = call.binary(Binary::Mul, square(), base);
  else if (std::abs(exponent) == 0.5)
    power = call.unary(exponent > 0 ? UnaryKind::Sqrt : UnaryKind::Rsqrt, base);
  else if (exponent == -1 || exponent == -2)
    power = reciprocal(call, exponent == -1 ? base : square());
  else
    power = call.binary(Binary::Pow, base, exponent);
  return finish(call, power);
}

void graft::addElementwiseRules(AtenRules &rules) {
  for (UnaryKind kind :
       {UnaryKind::Abs, UnaryKind::Ceil, UnaryKind::Cos, UnaryKind::Erf,
        UnaryKind::Exp, UnaryKind::Floor, UnaryKind::Log, UnaryKind::Neg,
        UnaryKind::Relu, UnaryKind::Rsqrt, UnaryKind::Sigmoid, UnaryKind::Sin,
        UnaryKind::Sqrt, UnaryKind::Tanh})
    rules.add(stringifyEnum(kind), unary(kind));
  rules.add("bitwise_not logical_not", unary(UnaryKind::Not));
  rules.add("gelu", [](AtenCall &call) {
    bool approximate = call.string("approximate") == "tanh";
    return unary(approximate ? UnaryKind::GeluTanh : UnaryKind::Gelu)(call);
  });
  rules.add("reciprocal", [](AtenCall &call) {
    return finish(call, reciprocal(call, getOperand(call, "self")));
  });
  rules.add("isnan", [](AtenCall &call) {
    return call.compare(Predicate::Ne, call.tensor("self"),
                        call.tensor("self"));
  });

  rules.add("add.Tensor add.Scalar", binary(Binary::Add));
  rules.add("sub.Tensor sub.Scalar", binary(Binary::Sub));
  rules.add("mul.Tensor mul.Scalar", binary(Binary::Mul));
  rules.add("div.Tensor div.Scalar", binary(Binary::Div));
  rules.add("maximum", binary(Binary::Max));
  rules.add("minimum", binary(Binary::Min));
  rules.add("bitwise_and.Tensor bitwise_and.Scalar", binary(Binary::And));
  rules.add("bitwise_or.Tensor bitwise_or.Scalar", binary(Binary::Or));
  rules.add("bitwise_xor.Tensor bitwise_xor.Scalar", binary(Binary::Xor));
  rules.add("pow.Tensor_Tensor pow.Scalar",
            binary(Binary::Pow, "self", "exponent"));
  rules.add("pow.Tensor_Scalar", powerOfScalar);
  rules.add("logical_and", logical(Binary::And));
  rules.add("logical_or", logical(Binary::Or));
  rules.add("logical_xor", logical(Binary::Xor));

  for (Predicate predicate : {Predicate::Eq, Predicate::Ne, Predicate::Lt,
                              Predicate::Le, Predicate::Gt, Predicate::Ge})
    for (StringRef overload : {".Tensor", ".Scalar"})
      rules.add((stringifyEnum(predicate) + overload).str(),
                comparison(predicate));

  rules.add("clamp clamp.Tensor",
            [](AtenCall &call) { return clamp(call, "min", "max"); });
  rules.add("hardtanh",
            [](AtenCall &call) { return clamp(call, "min_val", "max_val"); });
  rules.add("where.self", [](AtenCall &call) {
    Value condition = call.tensor("condition");
    Value onTrue = call.operand("self", call.getResultElement());
    return call.select(condition, onTrue,
                       call.operand("other", call.getResultElement()));
  });
  rules.add("_to_copy",
            [](AtenCall &call) { return finish(call, call.tensor("self")); });
  rules["prims.convert_element_type.default"] = [](AtenCall &call) {
    return finish(call, call.tensor("a"));
  };
}
