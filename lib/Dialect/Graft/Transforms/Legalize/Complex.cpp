//===- Complex.cpp - Rules for complex numbers ----------------------------===//

#include "Complex.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;
using Unary = UnaryKind;

static ComplexType getComplexType(Type tensor) {
  return dyn_cast<ComplexType>(getElementTypeOrSelf(tensor));
}

bool graft::isComplex(AtenOp op) {
  return llvm::any_of(op->getOperandTypes(), getComplexType) ||
         llvm::any_of(op->getResultTypes(), getComplexType);
}

Type graft::getPartType(AtenCall &call) {
  for (Value value :
       llvm::concat<Value>(call.getOp().getResults(), call.getOp().getInputs()))
    if (ComplexType type = getComplexType(value.getType()))
      return type.getElementType();
  return call.getF32Type();
}

static Value getPart(TensorBuilder &b, Value whole, bool imaginary) {
  Type part = getComplexType(whole.getType()).getElementType();
  return b.createOrFold<ComplexPartOp>(getTensorType(getShape(whole), part),
                                       whole, imaginary);
}

/// Reads what Python prints, such as `(1-2j)` or `3j`.
static std::optional<std::array<double, 2>> readLiteral(Attribute argument) {
  auto literal = dyn_cast_if_present<LiteralAttr>(argument);
  if (!literal || literal.getType() != "complex")
    return std::nullopt;
  std::string text = literal.getText().trim("()").str();
  char *rest = nullptr;
  double first = std::strtod(text.c_str(), &rest);
  if (*rest == 'j')
    return {{0, first}};
  return {{first, std::strtod(rest, nullptr)}};
}

static bool isComplexArgument(AtenCall &call, StringRef name) {
  Value value = call.getOperand(call.lookup(name));
  return value ? bool(getComplexType(value.getType()))
               : readLiteral(call.lookup(name)).has_value();
}

Complex graft::getComplex(AtenCall &call, StringRef name) {
  Type real = getPartType(call);
  if (!isComplexArgument(call, name)) {
    Formula re = call.operand(name, real);
    return {re, call.of(call.full(getShape(re), real, 0.0))};
  }
  auto literal = readLiteral(call.lookup(name));
  auto part = [&](bool imaginary) {
    return call
        .of(literal
                ? call.full({}, real, (*literal)[imaginary])
                : getPart(call, call.getOperand(call.lookup(name)), imaginary))
        .to(real);
  };
  return {part(false), part(true)};
}

static Value join(TensorBuilder &b, Type type, Value re, Value im) {
  auto fit = [&](Value part) {
    return b.broadcast(b.convert(part, getComplexType(type).getElementType()),
                       getShape(type));
  };
  re = fit(re);
  return ComplexOp::create(b, type, re, fit(im));
}

Value graft::finishComplex(AtenCall &call, const Complex &value) {
  if (!call.getNumResults() || !getComplexType(call.getOp().getType(0)))
    return call.decline("it does not give complex numbers");
  return join(call, call.getOp().getType(0), value.re, value.im);
}

/// A copy of the op that works on one part of each complex number.
static AtenOp cloneForPart(AtenCall &call, bool imaginary) {
  Type real = getPartType(call);
  SmallVector<Value> inputs = call.getOp().getInputs();
  for (Value &input : inputs) {
    if (getComplexType(input.getType()))
      input = getPart(call, input, imaginary);
    else if (imaginary && isa<FloatType>(getElementTypeOrSelf(input)))
      input = call.full(getShape(input), real, 0.0);
  }
  SmallVector<Attribute> values;
  for (auto [name, value] :
       llvm::zip(call.getOp().getNames().getAsValueRange<StringAttr>(),
                 call.getOp().getValues())) {
    std::optional<std::array<double, 2>> literal = readLiteral(value);
    Value operand = call.getOperand(value);
    bool isData = llvm::is_contained(
        {"self", "other", "src", "value", "fill_value", "s"}, name);
    if (literal && !isData)
      call.decline("'" + name + "' is complex");
    if (imaginary && isData && operand && !getComplexType(operand.getType()))
      inputs[cast<OperandAttr>(value).getPosition()] = call.full(
          isSizedTensor(operand.getType()) ? getShape(operand) : Shape(), real,
          0.0);
    values.push_back(value);
    if (literal)
      values.back() = call.getF64FloatAttr((*literal)[imaginary]);
    else if (imaginary && isData && isa<IntegerAttr, FloatAttr>(value))
      values.back() = call.getF64FloatAttr(0);
  }
  auto copy = cast<AtenOp>(call.clone(*call.getOp()));
  copy.setValuesAttr(call.getArrayAttr(values));
  copy->setOperands(inputs);
  for (Value result : copy.getResults())
    result.setType(getTensorType(getShape(result), real));
  return copy;
}

/// For an operator that only moves or adds its elements.
static AtenRule applyToParts(const AtenRule &rule) {
  return [&rule](AtenCall &call) {
    if (!call.getNumResults() ||
        !llvm::all_of(call.getOp().getResultTypes(), getComplexType))
      return call.decline("it does not give complex numbers");
    std::array<SmallVector<Value>, 2> parts;
    for (bool imaginary : {false, true}) {
      AtenOp copy = cloneForPart(call, imaginary);
      AtenCall inner(copy, call.ranges);
      inner.unbound = call.unbound;
      parts[imaginary] = {rule(inner)};
      parts[imaginary].append(inner.laterResults);
      call.unbound = inner.unbound;
      copy.erase();
      if (inner.isDeclined())
        return call.decline(inner.declineReason);
    }
    for (auto [type, re, im] :
         llvm::zip(call.getOp().getResultTypes(), parts[0], parts[1]))
      call.laterResults.push_back(join(call, type, re, im));
    Value first = call.laterResults.front();
    call.laterResults.erase(call.laterResults.begin());
    return first;
  };
}

/// Scaled by the divisor's greater part, so that its square cannot overflow.
static Complex divide(const Complex &x, const Complex &y) {
  Formula scale =
      y.re.apply(Unary::Abs).apply(Binary::Max, y.im.apply(Unary::Abs));
  Complex unit = y.map([&](const Formula &part) { return part / scale; });
  Formula norm = (unit.re * unit.re + unit.im * unit.im) * scale;
  Complex product = x * unit.conjugate();
  return {(product.re / norm).where(scale != 0, x.re / scale),
          (product.im / norm).where(scale != 0, x.im / scale)};
}

static Complex fromPolar(const Formula &size, const Formula &angle) {
  return {size * angle.apply(Unary::Cos), size * angle.apply(Unary::Sin)};
}

static Complex exponentiate(const Complex &z) {
  Complex power = fromPolar(z.re.apply(Unary::Exp), z.im);
  return {power.re, power.im.where(z.im != 0, z.im)};
}

static Complex takeLogarithm(const Complex &z) {
  return {getHypotenuse(z.re, z.im).apply(Unary::Log),
          z.im.apply(Binary::Atan2, z.re)};
}

static Complex takeRoot(const Complex &z) {
  Formula large =
      (getHypotenuse(z.re, z.im) * 0.5 + z.re.apply(Unary::Abs) * 0.5)
          .apply(Unary::Sqrt);
  Formula small = (z.im.apply(Unary::Abs) / (large * 2)).where(large != 0, 0);
  return {large.where(z.re >= 0, small),
          small.where(z.re >= 0, large).apply(Binary::Copysign, z.im)};
}

Complex graft::multiplyMatrices(TensorBuilder &b, const Complex &lhs,
                                const Complex &rhs) {
  auto product = [&](Value x, Value y) { return Formula(b, b.matmul(x, y)); };
  return {product(lhs.re, rhs.re) - product(lhs.im, rhs.im),
          product(lhs.re, rhs.im) + product(lhs.im, rhs.re)};
}

static AtenRule mapping(Complex (*function)(const Complex &)) {
  return [=](AtenCall &call) {
    return finishComplex(call, function(getComplex(call, "self")));
  };
}

static Value multiply(AtenCall &call) {
  Complex x = getComplex(call, "self"), y = getComplex(call, "other");
  return finishComplex(call, x * y);
}

static AtenRule comparing(bool wantsEqual) {
  return [=](AtenCall &call) {
    Complex x = getComplex(call, "self"), y = getComplex(call, "other");
    Formula areEqual = (x.re == y.re) & (x.im == y.im);
    return wantsEqual ? areEqual : ~areEqual;
  };
}

static Value convert(AtenCall &call) {
  Complex z = getComplex(call, "self");
  if (call.getNumResults() && getComplexType(call.getOp().getType(0)))
    return finishComplex(call, z);
  return call.finish(
      call.getResultElement().isInteger(1) ? (z.re != 0) | (z.im != 0) : z.re);
}

void graft::addComplexRules(AtenRules &rules, const AtenRules &real) {
  for (StringRef name : llvm::split(
           "add.Scalar add.Tensor alias as_strided cat clone constant_pad_nd "
           "copy cumsum "
           "detach diagonal embedding empty.memory_format expand fill.Scalar "
           "flip full "
           "full_like gather index.Tensor index_add index_put index_select "
           "lift_fresh_copy "
           "mean mean.dim neg permute repeat reshape scalar_tensor select.int "
           "select_scatter slice.Tensor slice_scatter split_with_sizes squeeze "
           "squeeze.dim "
           "squeeze.dims sub.Scalar sub.Tensor sum sum.dim_IntList t "
           "transpose.int unfold "
           "unsqueeze view _unsafe_view where.self",
           ' ')) {
    std::string full =
        ("aten." + name + (name.contains('.') ? "" : ".default")).str();
    if (auto found = real.find(full); found != real.end())
      rules[full] = applyToParts(found->second);
  }
  rules.add("_assert_tensor_metadata", [](AtenCall &) { return Value(); });
  rules.add("_to_copy", convert);
  rules.add("complex", [](AtenCall &call) {
    return finishComplex(call, {call.tensor("real"), call.tensor("imag")});
  });
  rules.add("polar", [](AtenCall &call) {
    Formula size = call.tensor("abs");
    return finishComplex(call, fromPolar(size, call.tensor("angle")));
  });
  rules.add("view_as_complex", [](AtenCall &call) {
    Value pairs = call.tensor("self", 1);
    auto part = [&](int64_t number) {
      return call.of(
          call.reshape(call.slice(pairs, getRank(pairs) - 1, number, 1),
                       call.getResultShape()));
    };
    return finishComplex(call, {part(0), part(1)});
  });
  rules.add("view_as_real", [](AtenCall &call) {
    Complex z = getComplex(call, "self");
    int64_t last = getRank(z.re);
    z = z.map([&](Value part) { return call.unsqueeze(part, last); });
    return call.concat({z.re, z.im}, last);
  });
  rules.add("_conj _conj_physical",
            mapping([](const Complex &z) { return z.conjugate(); }));
  rules.add("exp", mapping(exponentiate));
  rules.add("log", mapping(takeLogarithm));
  rules.add("sqrt", mapping(takeRoot));
  rules.add("reciprocal", mapping([](const Complex &z) {
              return divide({z.re.like(1), z.re.like(0)}, z);
            }));
  rules.add("abs", [](AtenCall &call) {
    Complex z = getComplex(call, "self");
    return getHypotenuse(z.re, z.im);
  });
  rules.add("angle", [](AtenCall &call) {
    return takeLogarithm(getComplex(call, "self")).im;
  });
  rules.add("mul.Tensor mul.Scalar", multiply);
  rules.add("div.Tensor div.Scalar", [](AtenCall &call) {
    Complex x = getComplex(call, "self");
    return finishComplex(call, divide(x, getComplex(call, "other")));
  });
  rules.add("pow.Tensor_Scalar", [](AtenCall &call) {
    if (call.number("exponent", 0) != 2)
      return call.decline(
          "it raises complex numbers to a power other than two");
    Complex z = getComplex(call, "self");
    return finishComplex(call, z * z);
  });
  rules.add("mm bmm", [](AtenCall &call) {
    Complex lhs = getComplex(call, "self");
    return finishComplex(call,
                         multiplyMatrices(call, lhs, getComplex(call, "mat2")));
  });
  rules.add("eq.Tensor eq.Scalar", comparing(/*wantsEqual=*/true));
  rules.add("ne.Tensor ne.Scalar", comparing(/*wantsEqual=*/false));
}
