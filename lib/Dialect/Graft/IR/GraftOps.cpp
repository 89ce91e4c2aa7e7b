//===- GraftOps.cpp - Syntax, effects and folders of ops ------------------===//

#include "graft/Dialect/Graft/IR/Delegation.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace graft;

using UnresolvedOperand = OpAsmParser::UnresolvedOperand;

static ParseResult parseAtenValue(OpAsmParser &parser, Attribute &value,
                                  SmallVectorImpl<UnresolvedOperand> &inputs) {
  UnresolvedOperand operand;
  if (OptionalParseResult parsed = parser.parseOptionalOperand(operand);
      parsed.has_value()) {
    value = OperandAttr::get(parser.getContext(), inputs.size());
    inputs.push_back(operand);
    return *parsed;
  }
  if (failed(parser.parseOptionalLSquare()))
    return parser.parseAttribute(value);
  SmallVector<Attribute> elements;
  auto parseElement = [&] {
    return parseAtenValue(parser, elements.emplace_back(), inputs);
  };
  if (failed(parser.parseOptionalRSquare()) &&
      (parser.parseCommaSeparatedList(parseElement) || parser.parseRSquare()))
    return failure();
  value = parser.getBuilder().getArrayAttr(elements);
  return success();
}

static ParseResult
parseAtenArguments(OpAsmParser &parser, ArrayAttr &names, ArrayAttr &values,
                   SmallVectorImpl<UnresolvedOperand> &inputs) {
  Builder &builder = parser.getBuilder();
  SmallVector<Attribute> nameList, valueList;
  auto parseArgument = [&]() -> ParseResult {
    std::string name;
    if (parser.parseKeywordOrString(&name) || parser.parseEqual())
      return failure();
    nameList.push_back(builder.getStringAttr(name));
    return parseAtenValue(parser, valueList.emplace_back(), inputs);
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     parseArgument))
    return failure();
  names = builder.getArrayAttr(nameList);
  values = builder.getArrayAttr(valueList);
  return success();
}

static void printAtenValue(OpAsmPrinter &printer, Attribute value,
                           OperandRange inputs) {
  if (auto operand = dyn_cast<OperandAttr>(value)) {
    printer << inputs[operand.getPosition()];
  } else if (auto list = dyn_cast<ArrayAttr>(value)) {
    printer << '[';
    llvm::interleaveComma(list, printer, [&](Attribute element) {
      printAtenValue(printer, element, inputs);
    });
    printer << ']';
  } else if (auto integer = dyn_cast<IntegerAttr>(value);
             integer && integer.getType().isSignlessInteger(64)) {
    printer.printAttributeWithoutType(value);
  } else {
    printer << value;
  }
}

static void printAtenArguments(OpAsmPrinter &printer, Operation *,
                               ArrayAttr names, ArrayAttr values,
                               OperandRange inputs) {
  printer << '(';
  llvm::interleaveComma(llvm::zip(names, values), printer, [&](auto argument) {
    printer.printKeywordOrString(cast<StringAttr>(std::get<0>(argument)));
    printer << " = ";
    printAtenValue(printer, std::get<1>(argument), inputs);
  });
  printer << ')';
}

/// A launch's target has the type of its result, so none is written.
static ParseResult parseLaunchType(OpAsmParser &parser,
                                   std::optional<UnresolvedOperand> target,
                                   SmallVectorImpl<Type> &inputs, Type &result,
                                   Type &targetType) {
  FunctionType type;
  if (parser.parseType(type))
    return failure();
  if (type.getNumResults() != 1)
    return parser.emitError(parser.getNameLoc(), "a launch has one result");
  llvm::append_range(inputs, type.getInputs());
  result = type.getResult(0);
  targetType = target ? result : nullptr;
  return success();
}

static void printLaunchType(OpAsmPrinter &printer, Operation *, Value,
                            TypeRange inputs, Type result, Type) {
  printer.printFunctionalType(inputs, TypeRange(result));
}

#define GET_OP_CLASSES
#include "graft/Dialect/Graft/IR/GraftOps.cpp.inc"

void AtenOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getOrdered())
    effects.emplace_back(MemoryEffects::Write::get());
}

void LaunchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &input : getInputsMutable())
    effects.emplace_back(MemoryEffects::Read::get(), &input);
  if (getTarget())
    effects.emplace_back(MemoryEffects::Write::get(), &getTargetMutable()[0]);
  else
    effects.emplace_back(MemoryEffects::Allocate::get(), (*this)->getResult(0));
}

/// Folds a view of which two in a row are one, and which may change nothing.
template <typename View>
static OpFoldResult foldRepeatedView(View view) {
  if (view.getInput().getType() == view.getType())
    return view.getInput();
  auto inner = view.getInput().template getDefiningOp<View>();
  if (!inner)
    return {};
  if (inner.getInput().getType() == view.getType())
    return inner.getInput();
  view.getInputMutable().assign(inner.getInput());
  return view.getResult();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldRepeatedView(*this); }

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldRepeatedView(*this); }

OpFoldResult PermuteOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<PermuteOp>();
  if (inner) {
    setOrder(applyPermutation(inner.getOrder(), getOrder()));
    getInputMutable().assign(inner.getInput());
  }
  if (isIdentityPermutation(getOrder()))
    return getInput();
  return inner ? getResult() : OpFoldResult();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  bool whole = getInput().getType() == getType() &&
               getStart().getValue() == 0 && getStep() == 1;
  return whole ? getInput() : OpFoldResult();
}

Shape graft::getInputIndex(Operation *view, ArrayRef<IndexExpr> index,
                           unsigned input) {
  Shape from = getShape(view->getOperand(input)), result(index);
  if (isa<ReshapeOp>(view))
    return reshapeIndex(index, getShape(view->getResult(0)), from);
  if (auto permute = dyn_cast<PermuteOp>(view)) {
    for (auto [position, dim] : llvm::zip(index, permute.getOrder()))
      result[dim] = position;
  } else if (isa<BroadcastOp>(view)) {
    result = Shape(index.take_back(from.size()));
    for (auto [position, size] : llvm::zip(result, from))
      if (size == 1)
        position = 0;
  } else if (auto slice = dyn_cast<SliceOp>(view)) {
    result[slice.getDim()] =
        slice.getStart().getValue() +
        index[slice.getDim()] * slice.getStepAttr().getInt();
  } else if (auto concat = dyn_cast<ConcatOp>(view)) {
    IndexExpr &position = result[concat.getDim()];
    for (Value earlier : concat.getInputs().take_front(input))
      position = position - getShape(earlier)[concat.getDim()];
  }
  return result;
}

int64_t AttentionOp::getGroupSize() {
  Shape query = getShape(getQuery()), key = getShape(getKey());
  if (query.size() < 3 || key.size() != query.size())
    return 1;
  std::optional<int64_t> heads = query.end()[-3].getConstant();
  std::optional<int64_t> groups = key.end()[-3].getConstant();
  return heads && groups && *groups && *heads > *groups ? *heads / *groups : 1;
}
