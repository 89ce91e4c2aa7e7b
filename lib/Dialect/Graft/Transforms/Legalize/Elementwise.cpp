//===- Elementwise.cpp - Rules for pointwise operators --------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

static AtenRule unary(UnaryKind kind) {
  return [=](AtenCall &call) {
    Value input = call.operand("self", call.getResultElement());
    bool rounds = llvm::is_contained(
        {UnaryKind::Ceil, UnaryKind::Floor, UnaryKind::Round, UnaryKind::Trunc},
        kind);
    if (rounds && !isa<FloatType>(call.getResultElement()))
      return input;
    return call.unary(kind, input);
  };
}

static AtenRule binary(Binary kind, StringRef left = "self",
                       StringRef right = "other") {
  return [=](AtenCall &call) {
    Value lhs = call.computed(left), rhs = call.computed(right);
    if (!call.isOne("alpha"))
      rhs = call.binary(Binary::Mul, rhs, call.computed("alpha"));
    return call.finish(call.binary(kind, lhs, rhs));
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
  Value value = call.computed("self");
  if (call.has(low))
    value = call.binary(Binary::Max, value, call.computed(low));
  if (call.has(high))
    value = call.binary(Binary::Min, value, call.computed(high));
  return call.finish(value);
}

static Value reciprocal(AtenCall &call, Value value) {
  return call.binary(Binary::Div,
                     call.full({}, getElementTypeOrSelf(value), 1.0), value);
}

/// PyTorch computes these exponents without `pow`, which changes the rounding.
static Value powerOfScalar(AtenCall &call) {
  if (!call.isLiteral("exponent") || call.getResultElement().isInteger(1))
    return binary(Binary::Pow, "self", "exponent")(call);
  Value base = call.computed("self");
  double exponent = call.number("exponent", 1);
  auto square = [&] { return call.binary(Binary::Mul, base, base); };
  Value power;
  if (exponent < 0 && !isa<FloatType>(call.getResultElement()))
    return call.decline("it raises an integer to a negative power");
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
  return call.finish(power);
}

static Value sign(AtenCall &call) {
  Formula x = call.tensor("self");
  if (x.getElement().isInteger(1))
    return x;
  return (x > 0).to(x.getElement()) - (x < 0).to(x.getElement());
}

Formula graft::getHypotenuse(const Formula &first, const Formula &second) {
  Formula x = first.apply(UnaryKind::Abs), y = second.apply(UnaryKind::Abs);
  Formula high = x.apply(Binary::Max, y),
          ratio = x.apply(Binary::Min, y) / high;
  Formula length =
      (high * (ratio * ratio + 1).apply(UnaryKind::Sqrt)).where(high != 0, 0);
  return length.where((x != kInfinity) & (y != kInfinity), kInfinity);
}

/// NaN loses, unless both are NaN.
static AtenRule extremeOfNumbers(Binary kind) {
  return [=](AtenCall &call) {
    Formula x = call.computed("self"), y = call.computed("other");
    return call.finish(
        y.where(x.isNan(), x.where(y.isNan(), x.apply(kind, y))));
  };
}

static Value elu(AtenCall &call) {
  Formula x = call.computed("self");
  double scale = call.number("scale", 1);
  Formula below = (x * call.number("input_scale", 1)).apply(UnaryKind::Expm1) *
                  (call.number("alpha", 1) * scale);
  return call.finish((x * scale).where(x > 0, below));
}

static Value roundToDecimals(AtenCall &call) {
  Formula x = call.computed("self");
  int64_t decimals = call.constant("decimals");
  double scale = std::pow(10.0, std::abs(decimals));
  return call.finish(decimals < 0
                         ? (x / scale).apply(UnaryKind::Round) * scale
                         : (x * scale).apply(UnaryKind::Round) / scale);
}

static void addComposedRules(AtenRules &rules) {
  rules.add("sign", sign);
  rules.add("signbit", [](AtenCall &call) {
    Formula x = call.tensor("self");
    return (x.isFloat() ? x.like(1).apply(Binary::Copysign, x) : x) < 0;
  });
  rules.add("isinf", [](AtenCall &call) -> Value {
    Formula x = call.tensor("self");
    if (!x.isFloat())
      return call.full(getShape(x), call.getI1Type(), 0.0);
    return x.apply(UnaryKind::Abs) == kInfinity;
  });
  rules.add("hypot", [](AtenCall &call) {
    Formula x = call.computed("self");
    return call.finish(getHypotenuse(x, call.computed("other")));
  });
  rules.add("angle", [](AtenCall &call) {
    Formula x = call.computed("self");
    return call.finish(
        x.where(x.isNan(), (x < 0).to(x.getElement()) * llvm::numbers::pi));
  });
  rules.add("fmax", extremeOfNumbers(Binary::Max));
  rules.add("fmin", extremeOfNumbers(Binary::Min));
  rules.add("elu", elu);
  rules.add("leaky_relu", [](AtenCall &call) {
    Formula x = call.computed("self");
    return call.finish(x.where(x > 0, x * call.number("negative_slope", 0.01)));
  });
  rules.add("round.decimals", roundToDecimals);
}

void graft::addElementwiseRules(AtenRules &rules) {
  for (unsigned number = 0; number <= getMaxEnumValForUnaryKind(); ++number)
    if (auto kind = static_cast<UnaryKind>(number); kind != UnaryKind::Not &&
                                                    kind != UnaryKind::Gelu &&
                                                    kind != UnaryKind::GeluTanh)
      rules.add(stringifyEnum(kind), unary(kind));
  addComposedRules(rules);
  rules.add("bitwise_not logical_not", unary(UnaryKind::Not));
  rules.add("gelu", [](AtenCall &call) {
    bool approximate = call.string("approximate") == "tanh";
    return unary(approximate ? UnaryKind::GeluTanh : UnaryKind::Gelu)(call);
  });
  rules.add("reciprocal", [](AtenCall &call) {
    return call.finish(reciprocal(call, call.computed("self")));
  });
  rules.add("isnan", [](AtenCall &call) {
    return call.compare(Predicate::Ne, call.tensor("self"),
                        call.tensor("self"));
  });

  rules.add("add.Tensor add.Scalar", binary(Binary::Add));
  rules.add("sub.Tensor sub.Scalar", binary(Binary::Sub));
  rules.add("mul.Tensor mul.Scalar", binary(Binary::Mul));
  // AOTAutograd spells arithmetic on Python's floats with these, too late for
  // a decomposition.
  rules.add("div.Tensor div.Scalar true_divide.Tensor", binary(Binary::Div));
  rules.add("square", [](AtenCall &call) {
    Formula x = call.computed("self");
    return call.finish(x * x);
  });
  rules.add("atan2", binary(Binary::Atan2));
  rules.add("copysign.Tensor copysign.Scalar", binary(Binary::Copysign));
  rules.add(
      "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar "
      "bitwise_left_shift.Scalar_Tensor __lshift__.Tensor __lshift__.Scalar",
      binary(Binary::Shl));
  rules.add(
      "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
      "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
      binary(Binary::Shr));
  rules.add("maximum", binary(Binary::Max));
  rules.add("minimum", binary(Binary::Min));
  rules.add("bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor",
            binary(Binary::And));
  rules.add("bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor",
            binary(Binary::Or));
  rules.add("bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor",
            binary(Binary::Xor));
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
    Value condition = call.operand("condition", call.getI1Type());
    Value onTrue = call.operand("self", call.getResultElement());
    return call.select(condition, onTrue,
                       call.operand("other", call.getResultElement()));
  });
  rules.add("_to_copy",
            [](AtenCall &call) { return call.finish(call.tensor("self")); });
  rules["prims.fma.default"] = [](AtenCall &call) {
    Formula product = call.computed("a") * call.computed("b");
    return call.finish(product + call.computed("c"));
  };
  rules["prims.convert_element_type.default"] = [](AtenCall &call) {
    return call.finish(call.tensor("a"));
  };
}
