//===- PythonScalars.cpp - Numbers that Python computes -------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

namespace {
/// In the order of promotion.
enum class Kind : uint8_t { Bool, Int, Float };

struct Function {
  unsigned arity;
  /// Its arguments are promoted to this at least.
  Kind least;
  /// That of its result, if it is not that of its arguments.
  std::optional<Kind> gives;
  Formula (*build)(Formula, Formula);
};
} // namespace

static Type getType(Kind kind, MLIRContext *context) {
  return kind == Kind::Float
             ? Type(Float64Type::get(context))
             : IntegerType::get(context, kind == Kind::Int ? 64 : 1);
}

template <UnaryKind kind>
static Formula applyUnary(Formula x, Formula) {
  return x.apply(kind);
}

template <auto kind>
static Formula applyBinary(Formula x, Formula y) {
  return x.apply(kind, y);
}

static const Function *findFunction(AtenOp op) {
  using Binary = BinaryKind;
  using Unary = UnaryKind;
  constexpr Kind kBool = Kind::Bool, kInt = Kind::Int, kFloat = Kind::Float;
  static const llvm::StringMap<Function> functions{
      {"sym_float", {1, kFloat, {}, [](Formula x, Formula) { return x; }}},
      {"sym_int", {1, kFloat, kInt, applyUnary<Unary::Trunc>}},
      {"trunc", {1, kFloat, kInt, applyUnary<Unary::Trunc>}},
      {"floor", {1, kFloat, kInt, applyUnary<Unary::Floor>}},
      {"ceil", {1, kFloat, kInt, applyUnary<Unary::Ceil>}},
      {"round", {1, kFloat, kInt, applyUnary<Unary::Round>}},
      {"_sym_sqrt", {1, kFloat, {}, applyUnary<Unary::Sqrt>}},
      {"sqrt", {1, kFloat, {}, applyUnary<Unary::Sqrt>}},
      {"_sym_log2", {1, kFloat, {}, applyUnary<Unary::Log2>}},
      {"abs", {1, kInt, {}, applyUnary<Unary::Abs>}},
      {"neg", {1, kInt, {}, applyUnary<Unary::Neg>}},
      {"sym_not", {1, kBool, kBool, [](Formula x, Formula) { return x == 0; }}},
      {"truediv", {2, kFloat, {}, applyBinary<Binary::Div>}},
      {"add", {2, kInt, {}, applyBinary<Binary::Add>}},
      {"sub", {2, kInt, {}, applyBinary<Binary::Sub>}},
      {"mul", {2, kInt, {}, applyBinary<Binary::Mul>}},
      {"pow", {2, kInt, {}, applyBinary<Binary::Pow>}},
      {"sym_max", {2, kInt, {}, applyBinary<Binary::Max>}},
      {"sym_min", {2, kInt, {}, applyBinary<Binary::Min>}},
      {"and_", {2, kBool, {}, applyBinary<Binary::And>}},
      {"or_", {2, kBool, {}, applyBinary<Binary::Or>}},
      {"eq", {2, kInt, kBool, applyBinary<Predicate::Eq>}},
      {"ne", {2, kInt, kBool, applyBinary<Predicate::Ne>}},
      {"lt", {2, kInt, kBool, applyBinary<Predicate::Lt>}},
      {"le", {2, kInt, kBool, applyBinary<Predicate::Le>}},
      {"gt", {2, kInt, kBool, applyBinary<Predicate::Gt>}},
      {"ge", {2, kInt, kBool, applyBinary<Predicate::Ge>}}};
  auto found = functions.find(op.getCallee().rsplit('.').second);
  return op.getCallee().starts_with("python.") && found != functions.end() &&
                 op.getValues().size() == found->second.arity
             ? &found->second
             : nullptr;
}

static Value getInput(AtenOp op, Attribute argument) {
  auto operand = dyn_cast<OperandAttr>(argument);
  return operand ? op.getInputs()[operand.getPosition()] : Value();
}

static bool isItem(AtenOp op) {
  return op.getCallee() == "aten._local_scalar_dense.default" &&
         op.getInputs().size() == 1 &&
         isSizedTensor(op.getInputs()[0].getType()) &&
         isCastType(getElementTypeOrSelf(op.getInputs()[0]));
}

static bool isChoice(AtenOp op) {
  return op.getCallee() == "python.torch.sym_ite" && op.getValues().size() == 3;
}

static Kind getKind(Type type) {
  return isa<FloatType>(type) ? Kind::Float
         : type.isInteger(1)  ? Kind::Bool
                              : Kind::Int;
}

static std::optional<Kind> findKind(Value value, unsigned depth);

/// That which the arguments of an op are promoted to.
static std::optional<Kind> findJointKind(AtenOp op, Kind least,
                                         unsigned depth) {
  for (Attribute argument : op.getValues()) {
    std::optional<Kind> own;
    if (Value input = getInput(op, argument))
      own = findKind(input, depth + 1);
    else if (isa<IntegerAttr, FloatAttr>(argument))
      own = getKind(cast<TypedAttr>(argument).getType());
    if (!own)
      return std::nullopt;
    least = std::max(least, *own);
  }
  return least;
}

static std::optional<Kind> findKind(Value value, unsigned depth) {
  // A formula that reuses its parts would grow exponentially with its depth.
  constexpr unsigned kMaxDepth = 10;
  if (getKnownSize(value))
    return Kind::Int;
  auto op = value.getDefiningOp<AtenOp>();
  if (!op || !isa<ObjectType>(value.getType()) || depth > kMaxDepth)
    return std::nullopt;
  if (isItem(op))
    return getKind(getElementTypeOrSelf(op.getInputs()[0]));
  if (isChoice(op))
    return findJointKind(op, Kind::Bool, depth);
  const Function *function = findFunction(op);
  std::optional<Kind> joint =
      function ? findJointKind(op, function->least, depth) : std::nullopt;
  // Python's integers have no bounds, and a negative power of one is a float.
  if (joint == Kind::Int && op.getCallee().ends_with(".pow"))
    return std::nullopt;
  return joint && function->gives ? function->gives : joint;
}

Type graft::getPythonScalarType(Value value) {
  std::optional<Kind> kind = findKind(value, 0);
  return kind ? getType(*kind, value.getContext()) : Type();
}

Formula graft::buildPythonScalar(TensorBuilder &b, Value value) {
  Type own = getPythonScalarType(value);
  if (std::optional<IndexExpr> size = getKnownSize(value))
    return {b, b.size(*size, own)};
  auto op = value.getDefiningOp<AtenOp>();
  if (isItem(op))
    return {b, b.reshape(b.convert(op.getInputs()[0], own), {})};
  const Function *function = findFunction(op);
  Type joint =
      function
          ? getType(findJointKind(op, function->least, 0).value_or(Kind::Float),
                    b.getContext())
          : own;
  SmallVector<Formula, 3> arguments;
  for (Attribute argument : op.getValues()) {
    Value input = getInput(op, argument);
    arguments.push_back(input ? buildPythonScalar(b, input).to(joint)
                              : Formula(b, b.full({}, joint, argument)));
  }
  if (!function)
    return arguments[1].where(arguments[0].to(b.getI1Type()), arguments[2]);
  return function->build(arguments.front(), arguments.back()).to(own);
}
