//===- PythonFloats.cpp - Floats that Python computes from sizes ----------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

namespace {
struct FloatFunction {
  unsigned arity;
  /// Whether it gives a float even if its arguments are integers.
  bool makesFloat;
  Formula (*build)(Formula, Formula);
};
} // namespace

static const FloatFunction *findFunction(Value value) {
  using F = Formula;
  constexpr auto kRoot = [](F x, F) { return x.apply(UnaryKind::Sqrt); };
  static const llvm::StringMap<FloatFunction> functions{
      {"python.torch.sym_float", {1, true, [](F x, F) { return x; }}},
      {"python.torch._sym_sqrt", {1, true, kRoot}},
      {"python.math.sqrt", {1, true, kRoot}},
      {"python._operator.truediv", {2, true, [](F x, F y) { return x / y; }}},
      {"python._operator.neg", {1, false, [](F x, F) { return -x; }}},
      {"python._operator.add", {2, false, [](F x, F y) { return x + y; }}},
      {"python._operator.sub", {2, false, [](F x, F y) { return x - y; }}},
      {"python._operator.mul", {2, false, [](F x, F y) { return x * y; }}},
      {"python._operator.pow",
       {2, false, [](F x, F y) { return x.apply(BinaryKind::Pow, y); }}}};
  auto op = value.getDefiningOp<AtenOp>();
  auto found = op ? functions.find(op.getCallee()) : functions.end();
  if (found == functions.end() || !isa<ObjectType>(value.getType()) ||
      op.getValues().size() != found->second.arity)
    return nullptr;
  return &found->second;
}

static Value getInput(AtenOp op, Attribute argument) {
  auto operand = dyn_cast<OperandAttr>(argument);
  return operand ? op.getInputs()[operand.getPosition()] : Value();
}

/// A formula that reuses its parts would grow exponentially with its depth.
static constexpr unsigned kMaxDepth = 8;

static bool isFloat(Value value, unsigned depth) {
  const FloatFunction *function = findFunction(value);
  if (!function || depth > kMaxDepth)
    return false;
  auto op = value.getDefiningOp<AtenOp>();
  bool real = function->makesFloat;
  for (Attribute argument : op.getValues()) {
    Value input = getInput(op, argument);
    if (isa<FloatAttr>(argument) || (input && isFloat(input, depth + 1)))
      real = true;
    else if (!isa<IntegerAttr>(argument) && !(input && getKnownSize(input)))
      return false;
  }
  return real;
}

bool graft::isPythonFloat(Value value) { return isFloat(value, 0); }

Formula graft::buildPythonFloat(TensorBuilder &b, Value value) {
  if (std::optional<IndexExpr> size = getKnownSize(value))
    return {b, b.size(*size, b.getF64Type())};
  auto op = value.getDefiningOp<AtenOp>();
  SmallVector<Formula, 2> arguments;
  for (Attribute argument : op.getValues()) {
    Value input = getInput(op, argument);
    arguments.push_back(input
                            ? buildPythonFloat(b, input)
                            : Formula(b, b.full({}, b.getF64Type(), argument)));
  }
  return findFunction(value)->build(arguments.front(), arguments.back());
}
