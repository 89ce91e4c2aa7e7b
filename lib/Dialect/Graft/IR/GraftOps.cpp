//===- GraftOps.cpp - Syntax and effects of ops ---------------------------===//

#include "graft/Dialect/Graft/IR/Delegation.h"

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

/// A launch's targets have the types of its results, so none is written.
static ParseResult parseLaunchType(OpAsmParser &parser,
                                   ArrayRef<UnresolvedOperand> targets,
                                   SmallVectorImpl<Type> &inputs,
                                   SmallVectorImpl<Type> &results,
                                   SmallVectorImpl<Type> &targetTypes) {
  FunctionType type;
  if (parser.parseType(type))
    return failure();
  llvm::append_range(inputs, type.getInputs());
  llvm::append_range(results, type.getResults());
  if (!targets.empty())
    targetTypes = results;
  return success();
}

static void printLaunchType(OpAsmPrinter &printer, Operation *, ValueRange,
                            TypeRange inputs, TypeRange results, TypeRange) {
  printer.printFunctionalType(inputs, results);
}

#include "graft/Dialect/Graft/IR/GraftInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "graft/Dialect/Graft/IR/GraftOps.cpp.inc"

/// Whether a result has a symbol that neither an operand nor an input gives.
static bool bindsSizes(AtenOp op) {
  SmallVector<unsigned> mentioned, known;
  for (Type type : op.getResultTypes())
    collectSymbols(type, mentioned);
  auto function = op->getParentOfType<func::FuncOp>();
  if (mentioned.empty() || !function)
    return false;
  for (Value input : op.getInputs()) {
    collectSymbols(input.getType(), known);
    if (auto size = input.getDefiningOp<SizeOp>())
      collectSymbols(size.getValue(), known);
  }
  llvm::erase_if(mentioned,
                 [&](unsigned id) { return llvm::is_contained(known, id); });
  return !mentioned.empty() &&
         !llvm::includes(getInputSymbols(function), mentioned);
}

void AtenOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getOrdered() || bindsSizes(*this))
    effects.emplace_back(MemoryEffects::Write::get());
}

void LaunchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &input : getInputsMutable())
    effects.emplace_back(MemoryEffects::Read::get(), &input);
  for (OpOperand &target : getTargetsMutable())
    effects.emplace_back(MemoryEffects::Write::get(), &target);
  if (getTargets().empty())
    for (OpResult result : getResults())
      effects.emplace_back(MemoryEffects::Allocate::get(), result);
}

bool graft::checksIndices(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    return op->hasTrait<trait::ChecksIndices>() ? WalkResult::interrupt()
                                                : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

Speculation::Speculatability graft::findSpeculatability(Operation *op) {
  SmallVector<unsigned> symbols;
  collectSymbols(op, symbols);
  auto function = op->getParentOfType<func::FuncOp>();
  bool hasLateSize = !symbols.empty() && function &&
                     !llvm::includes(getInputSymbols(function), symbols);
  return hasLateSize || checksIndices(op) ? Speculation::NotSpeculatable
                                          : Speculation::Speculatable;
}

Value graft::findLimit(ValueRange limits, bool isKeyRange) {
  if (limits.empty())
    return {};
  Value limit = isKeyRange ? limits.back() : limits.front();
  return getElementTypeOrSelf(limit).isInteger(32) == isKeyRange ? limit
                                                                 : Value();
}

int64_t graft::countSharingHeads(Value query, Value key) {
  Shape own = getShape(query), shared = getShape(key);
  if (own.size() < 3 || shared.size() != own.size())
    return 1;
  std::optional<int64_t> heads = own.end()[-3].getConstant();
  std::optional<int64_t> groups = shared.end()[-3].getConstant();
  return heads && groups && *groups && *heads > *groups ? *heads / *groups : 1;
}
