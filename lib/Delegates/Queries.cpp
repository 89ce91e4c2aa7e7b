//===- Queries.cpp - What a native delegate may ask -----------------------===//

#include "Queries.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace graft;

const GraftQueries NativeDelegate::Queries::kTable = {
    getSize,   getPath,    findArgument, getArgument,
    getResult, getUpdated, requestSize};

namespace {
/// The last operation of an expression that is no constant and no symbol.
struct Root {
  GraftSizeKind kind;
  IndexExpr lhs, rhs;
};
} // namespace

static IndexExpr toExpr(const IndexExpr::Atom &atom) {
  switch (atom.kind) {
  case IndexExpr::Kind::FloorDiv:
    return atom.lhs().floorDiv(atom.rhs());
  case IndexExpr::Kind::Mod:
    return atom.lhs().mod(atom.rhs());
  case IndexExpr::Kind::Min:
    return IndexExpr::min(atom.lhs(), atom.rhs());
  case IndexExpr::Kind::Max:
    return IndexExpr::max(atom.lhs(), atom.rhs());
  default:
    assert(atom.kind == IndexExpr::Kind::Symbol && "a size has no variables");
    return IndexExpr::symbol(atom.id);
  }
}

static Root findRoot(const IndexExpr &expr) {
  if (expr.getTerms().size() > 1) {
    bool isFirst = true;
    IndexExpr first = expr.filterTerms(
        [&](const IndexExpr &) { return std::exchange(isFirst, false); });
    return {GRAFT_SIZE_ADD, first, expr - first};
  }
  const IndexExpr::Term &term = expr.getTerms().front();
  const IndexExpr::Atom &last = term.factors.back();
  if (term.coefficient != 1 || term.factors.size() > 1) {
    IndexExpr rest = term.coefficient;
    for (const IndexExpr::Atom &factor : ArrayRef(term.factors).drop_back())
      rest = rest * toExpr(factor);
    return {GRAFT_SIZE_MUL, rest, toExpr(last)};
  }
  using Kind = IndexExpr::Kind;
  return {last.kind == Kind::FloorDiv ? GRAFT_SIZE_FLOORDIV
          : last.kind == Kind::Mod    ? GRAFT_SIZE_MOD
          : last.kind == Kind::Min    ? GRAFT_SIZE_MIN
                                      : GRAFT_SIZE_MAX,
          last.lhs(), last.rhs()};
}

const GraftSize *NativeDelegate::Queries::describe(NativeDelegate &owner,
                                                   const IndexExpr &expr) {
  for (const ShownSize &known : owner.sizes)
    if (known.expr == expr)
      return &known;
  GraftSize size{};
  if (std::optional<int64_t> constant = expr.getConstant()) {
    size.kind = GRAFT_SIZE_CONSTANT;
    size.number = *constant;
  } else if (std::optional<unsigned> symbol = expr.getSymbol()) {
    size.kind = GRAFT_SIZE_SYMBOL;
    size.number = *symbol;
  } else {
    Root root = findRoot(expr);
    size.kind = root.kind;
    size.lhs = describe(owner, root.lhs);
    size.rhs = describe(owner, root.rhs);
  }
  size.hint = owner.ranges.getHint(expr);
  size.maximum = expr.getConstant().value_or(
      owner.ranges.getMaximum(expr).value_or(INT64_MAX));
  size.text = owner.save(expr.str());
  return &owner.sizes.emplace_back(ShownSize{size, expr});
}

const GraftSize *NativeDelegate::Queries::getSize(const GraftValue *value,
                                                  int32_t dim) {
  const auto &shown = *static_cast<const ShownValue *>(value);
  return dim < 0 || dim >= value->rank
             ? nullptr
             : describe(*shown.owner, getShape(shown.value)[dim]);
}

const char *NativeDelegate::Queries::getPath(const GraftValue *value) {
  const auto &shown = *static_cast<const ShownValue *>(value);
  PathAttr path = getInputPath(shown.owner->getOuter(shown.value));
  return path ? shown.owner->save(path.getValue().str()) : nullptr;
}

GraftArgument NativeDelegate::Queries::describe(const ShownOp &op,
                                                Attribute attribute) {
  NativeDelegate &owner = *op.owner;
  GraftArgument argument{};
  auto setInteger = [&](GraftArgumentKind kind, int64_t integer) {
    argument.kind = kind;
    argument.integer = integer;
  };
  auto setText = [&](const Twine &text) {
    argument.kind = GRAFT_ARGUMENT_TEXT;
    argument.text = owner.save(text);
  };
  auto setList = [&](ArrayAttr list) {
    SmallVector<GraftArgument> elements;
    for (Attribute element : list)
      elements.push_back(describe(op, element));
    argument.kind = GRAFT_ARGUMENT_LIST;
    argument.elements = ArrayRef(elements).copy(owner.memory).data();
    argument.numElements = elements.size();
  };
  TypeSwitch<Attribute>(attribute)
      .Case([&](UnitAttr) {
        // It is None for an operator, and a flag that is set for a typed op.
        if (!isa<AtenOp>(op.op))
          setInteger(GRAFT_ARGUMENT_BOOL, 1);
      })
      .Case([&](BoolAttr truth) {
        setInteger(GRAFT_ARGUMENT_BOOL, truth.getValue());
      })
      .Case([&](IntegerAttr integer) {
        setInteger(GRAFT_ARGUMENT_INTEGER,
                   integer.getValue().sextOrTrunc(64).getSExtValue());
      })
      .Case([&](TypeAttr type) {
        setInteger(GRAFT_ARGUMENT_DTYPE,
                   getDTypeCode(type.getValue()).value_or(-1));
      })
      .Case([&](FloatAttr real) {
        argument.kind = GRAFT_ARGUMENT_REAL;
        argument.real = real.getValueAsDouble();
      })
      .Case([&](SizeAttr size) {
        if (std::optional<int64_t> known = size.getValue().getConstant())
          return setInteger(GRAFT_ARGUMENT_INTEGER, *known);
        argument.kind = GRAFT_ARGUMENT_SIZE;
        argument.size = describe(owner, size.getValue());
      })
      .Case([&](OperandAttr reference) {
        Value operand = op.op->getOperand(reference.getPosition());
        if (!isSizedTensor(operand.getType())) {
          argument = describe(op, owner.findSize(operand));
          return;
        }
        argument.kind = GRAFT_ARGUMENT_TENSOR;
        argument.tensor = owner.describe(operand);
      })
      .Case([&](ArrayAttr list) { setList(list); })
      .Case([&](DenseI64ArrayAttr list) {
        setList(Builder(op.op).getI64ArrayAttr(list.asArrayRef()));
      })
      .Case<UnaryKindAttr, BinaryKindAttr, PredicateAttr>(
          [&](auto kind) { setText(stringifyEnum(kind.getValue())); })
      .Case([&](StringAttr text) { setText(text.getValue()); })
      .Case([&](LiteralAttr literal) { setText(literal.getText()); })
      .Default([&](Attribute other) { setText(llvm::formatv("{0}", other)); });
  return argument;
}

ArrayRef<GraftArgument>
NativeDelegate::Queries::getArguments(const GraftOp *op) {
  auto &shown = *static_cast<ShownOp *>(const_cast<GraftOp *>(op));
  if (shown.arguments)
    return *shown.arguments;
  SmallVector<GraftArgument> arguments;
  auto add = [&](StringRef name, Attribute value) {
    // Such a name is the dialect's, or records a layout for PyTorch.
    if (!name.contains('.'))
      arguments.emplace_back(describe(shown, value)).name =
          shown.owner->save(name);
  };
  if (auto aten = dyn_cast<AtenOp>(shown.op))
    for (auto [name, value] : llvm::zip(aten.getNames(), aten.getValues()))
      add(cast<StringAttr>(name), value);
  else
    for (NamedAttribute attribute : shown.op->getAttrs())
      if (attribute.getName() != "operandSegmentSizes" ||
          !isa<AttentionOp>(shown.op))
        add(attribute.getName(), attribute.getValue());
  return shown.arguments.emplace(ArrayRef(arguments).copy(shown.owner->memory));
}

const GraftArgument *NativeDelegate::Queries::findArgument(const GraftOp *op,
                                                           const char *name) {
  for (const GraftArgument &argument : getArguments(op))
    if (StringRef(argument.name) == name)
      return &argument;
  return nullptr;
}

const GraftArgument *NativeDelegate::Queries::getArgument(const GraftOp *op,
                                                          size_t position) {
  ArrayRef<GraftArgument> arguments = getArguments(op);
  return position < arguments.size() ? &arguments[position] : nullptr;
}

const GraftValue *NativeDelegate::Queries::getResult(const GraftOp *op,
                                                     size_t position) {
  const auto &shown = *static_cast<const ShownOp *>(op);
  return position < shown.op->getNumResults()
             ? shown.owner->describe(shown.op->getResult(position))
             : nullptr;
}

const GraftValue *NativeDelegate::Queries::getUpdated(const GraftRegion *region,
                                                      size_t output) {
  NativeDelegate &owner = *static_cast<const ShownRegion *>(region)->owner;
  OpOperand *updated = owner.call && output < region->numOutputs
                           ? getUpdatedOperand(owner.call->getResult(output))
                           : nullptr;
  return updated ? owner.describe(
                       owner.callee.getArgument(updated->getOperandNumber()))
                 : nullptr;
}

int64_t NativeDelegate::Queries::requestSize(const GraftRegion *region,
                                             const GraftSize *size) {
  NativeDelegate &owner = *static_cast<const ShownRegion *>(region)->owner;
  const IndexExpr &expr = static_cast<const ShownSize *>(size)->expr;
  // Only an operator's result can be the first to mention a symbol.
  SmallVector<unsigned> known = getInputSymbols(owner.program), late, wanted;
  for (const GraftValue *input : ArrayRef(region->inputs, region->numInputs))
    collectSymbols(static_cast<const ShownValue *>(input)->value.getType(),
                   known);
  for (const GraftOp *op : ArrayRef(region->ops, region->numOps))
    if (auto aten = dyn_cast<AtenOp>(static_cast<const ShownOp *>(op)->op))
      for (Type type : aten.getResultTypes())
        collectSymbols(type, late);
  expr.collectSymbols(wanted);
  for (unsigned symbol : wanted)
    if (llvm::is_contained(late, symbol) && !llvm::is_contained(known, symbol))
      return -1;
  if (!llvm::is_contained(owner.requested, expr))
    owner.requested.push_back(expr);
  return llvm::find(owner.requested, expr) - owner.requested.begin();
}
