//===- Foreach.cpp - Rules for operators on lists of tensors --------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// Builds an operator on the element at one position of each list. `other` is
/// what its rule calls the second argument.
static AtenOp takeElement(AtenCall &call, unsigned position, StringRef other) {
  AtenOp op = call.getOp();
  SmallVector<Attribute> names, values;
  SmallVector<Value> inputs;
  for (auto [name, given] : llvm::zip(op.getNames(), op.getValues())) {
    Attribute value = given;
    if (auto list = dyn_cast<ArrayAttr>(value); list && position < list.size())
      value = list[position];
    if (Value operand = call.getOperand(value)) {
      value = OperandAttr::get(call.getContext(), inputs.size());
      inputs.push_back(operand);
    }
    names.push_back(
        names.size() == 1 && !other.empty() ? call.getStringAttr(other) : name);
    values.push_back(value);
  }
  return AtenOp::create(call, op.getType(position), op.getCallee(),
                        call.getArrayAttr(names), call.getArrayAttr(values),
                        /*ordered=*/false, inputs);
}

static AtenRule forEach(const AtenRule &rule, StringRef other = "") {
  return [=](AtenCall &call) {
    Value first;
    for (unsigned position : llvm::seq(call.getNumResults())) {
      AtenOp element = takeElement(call, position, other);
      AtenCall own(element, call.ranges);
      Value result = rule(own);
      element.erase();
      if (own.isDeclined())
        return call.decline(own.declineReason);
      if (position)
        call.give(position, result);
      else
        first = result;
    }
    return first;
  };
}

static AtenRule addScaled(BinaryKind kind) {
  return [=](AtenCall &call) {
    Formula term = call.computed("tensor1");
    if (StringRef scale = call.has("scalars") ? "scalars" : "value";
        !call.isOne(scale))
      term = term * call.computed(scale);
    return call.finish(call.computed("self") +
                       term.apply(kind, call.computed("tensor2")));
  };
}

/// Each end is met exactly.
static Value interpolate(AtenCall &call) {
  Formula start = call.computed("self"), end = call.computed("tensors1");
  Formula weight = call.computed(call.has("weights") ? "weights" : "weight");
  Formula isNear = weight.apply(UnaryKind::Abs) < 0.5;
  return call.finish(weight.where(isNear, weight - 1) * (end - start) +
                     start.where(isNear, end));
}

static AtenRule norm(bool takesRoot) {
  return [=](AtenCall &call) {
    Formula size = call.computed("self").apply(UnaryKind::Abs);
    double order = call.number("ord", 2);
    auto combine = [&](BinaryKind kind, Value terms) {
      return call.of(
          call.reduce(kind, terms, llvm::to_vector(llvm::seq(getRank(terms)))));
    };
    if (takesRoot && std::isinf(order))
      return call.finish(
          combine(order > 0 ? BinaryKind::Max : BinaryKind::Min, size));
    if (takesRoot && order == 0)
      return call.finish(
          combine(BinaryKind::Add, (size != 0).to(size.getElement())));
    Formula sum = combine(BinaryKind::Add,
                          order == 1   ? size
                          : order == 2 ? size * size
                                       : size.apply(BinaryKind::Pow, order));
    if (!takesRoot || order == 1)
      return call.finish(sum);
    return call.finish(order == 2 ? sum.apply(UnaryKind::Sqrt)
                                  : sum.apply(BinaryKind::Pow, 1 / order));
  };
}

void graft::addForeachRules(AtenRules &rules) {
  auto find = [&](const Twine &name) {
    return rules.at(("aten." + name).str());
  };
  auto add = [&](StringRef name, StringRef overloads, const AtenRule &rule,
                 StringRef other = "") {
    for (StringRef overload : llvm::split(overloads, ' '))
      rules.add(("_foreach_" + name + "." + overload).str(),
                forEach(rule, other));
  };
  for (StringRef name :
       llvm::split("abs acos asin atan ceil clone copy cos cosh erf erfc exp "
                   "expm1 floor lgamma log log10 "
                   "log1p log2 max neg reciprocal round rsqrt sigmoid sign sin "
                   "sinh sqrt tan tanh trunc",
                   ' '))
    add(name, "default", find(name + ".default"));
  add("frac", "default", [](AtenCall &call) {
    Formula x = call.computed("self");
    return call.finish(x - x.apply(UnaryKind::Trunc));
  });
  add("zero", "default", [](AtenCall &call) {
    return call.full(call.getResultShape(), call.getResultElement(), 0.0);
  });
  constexpr StringRef kBinary = "List Scalar ScalarList";
  for (StringRef name : {"add", "sub", "mul", "div"})
    add(name, kBinary, find(name + ".Tensor"), "other");
  for (StringRef name : {"add", "mul", "div"})
    add(name, "Tensor", find(name + ".Tensor"));
  for (StringRef name : {"clamp_min", "maximum"})
    add(name, kBinary, find("clamp.default"), "min");
  for (StringRef name : {"clamp_max", "minimum"})
    add(name, kBinary, find("clamp.default"), "max");
  add("pow", "List ScalarAndTensor", find("pow.Tensor_Tensor"));
  add("pow", "Scalar ScalarList", find("pow.Tensor_Scalar"));
  add("addcmul", "Scalar ScalarList", addScaled(BinaryKind::Mul));
  add("addcdiv", "Scalar ScalarList", addScaled(BinaryKind::Div));
  add("lerp", kBinary, interpolate);
  add("norm", "Scalar", norm(/*takesRoot=*/true));
  add("powsum", "Scalar", norm(/*takesRoot=*/false));
}
