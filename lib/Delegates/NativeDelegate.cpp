//===- NativeDelegate.cpp - Shows ops to a delegate's shared library ------===//

#include "graft/Delegates/NativeDelegate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;
using namespace graft;

std::string graft::formatCause(llvm::Error error) {
  std::string text = llvm::toString(std::move(error));
  return text.empty() ? text : ": " + text;
}

bool NativeDelegate::isTyped(Operation *op, bool withSizes) {
  return isa_and_present<GraftDialect>(op->getDialect()) &&
         !isa<AtenOp, DelegateOp, LaunchOp, MaterializeOp, ForOp, IfOp, WhileOp,
              ChannelsLastConvolutionOp, IntegerMatmulOp, ComplexOp,
              ComplexPartOp>(op) &&
         op->getNumResults() == 1 &&
         isSizedTensor(op->getResult(0).getType()) &&
         llvm::none_of(op->getAttrs(), [&](NamedAttribute attribute) {
           auto size = dyn_cast<SizeAttr>(attribute.getValue());
           return size && !withSizes && !size.getValue().getConstant();
         });
}

Value NativeDelegate::getOuter(Value value) const {
  return callee && getFunctionOfArgument(value) == callee
             ? call->getOperand(cast<BlockArgument>(value).getArgNumber())
             : value;
}

SizeAttr NativeDelegate::findSize(Value value) const {
  value = getOuter(value);
  if (auto size = value.getDefiningOp<SizeOp>())
    return size.getValue();
  func::FuncOp function = getFunctionOfArgument(value);
  return function ? function.getArgAttrOfType<SizeAttr>(
                        cast<BlockArgument>(value).getArgNumber(), attr::kValue)
                  : SizeAttr();
}

/// Whether the operator or an argument means something only to Python.
static bool needsPython(AtenOp op) {
  StringRef space = op.getCallee().split('.').first;
  WalkResult walk = op.getValues().walk([](LiteralAttr literal) {
    return literal.getType() == "opaque" ? WalkResult::interrupt()
                                         : WalkResult::advance();
  });
  return space == "python" || space == "opaque" || walk.wasInterrupted() ||
         llvm::is_contained(op.getNames().getAsValueRange<StringAttr>(),
                            "storage_offset");
}

bool NativeDelegate::canShow(Operation *op) const {
  // A delegate would take the factors of a dropout for a mask.
  if (auto attention = dyn_cast<AttentionOp>(op);
      attention && attention.getDropout())
    return false;
  auto aten = dyn_cast<AtenOp>(op);
  if (!aten)
    return isTyped(op, extensions.has(GRAFT_TAKES_SIZES));
  return extensions.has(GRAFT_TAKES_OPERATORS) && !needsPython(aten) &&
         op->getNumResults() &&
         llvm::all_of(op->getResultTypes(), isSizedTensor) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isSizedTensor(operand.getType()) || findSize(operand);
         });
}

const char *NativeDelegate::save(const Twine &text) {
  return llvm::StringSaver(memory).save(text).data();
}

/// Only the memory of arguments and results has other strides, and only a
/// scatter, a branch or a loop takes memory over.
static bool isRowMajor(func::FuncOp program, Value value) {
  auto hasStrides = [&](unsigned argument) {
    return program.getArgAttr(argument, attr::kStrides) != nullptr;
  };
  if (getFunctionOfArgument(value) == program)
    return !hasStrides(cast<BlockArgument>(value).getArgNumber());
  if (isa<BlockArgument>(value)
          ? !getFunctionOfArgument(value)
          : isa<ScatterOp, ForOp, IfOp, WhileOp>(value.getDefiningOp()))
    return false;
  return llvm::none_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (user->getParentOp() != program || !isa<func::ReturnOp>(user))
      return isa<ScatterOp, ForOp, WhileOp, YieldOp>(user);
    std::optional<unsigned> written =
        getWrittenArgument(program, use.getOperandNumber());
    return written ? hasStrides(*written)
                   : program.getResultAttr(use.getOperandNumber(),
                                           attr::kStrides) != nullptr;
  });
}

GraftValue *NativeDelegate::describe(Value value) {
  GraftValue *&known = values[value];
  if (known)
    return known;
  SmallVector<int64_t> extents, hints;
  for (const IndexExpr &size : getShape(value)) {
    extents.push_back(size.getConstant().value_or(GRAFT_DYNAMIC));
    hints.push_back(ranges.getHint(size));
  }
  return known = new (memory)
             ShownValue{{ArrayRef(extents).copy(memory).data(),
                         ArrayRef(hints).copy(memory).data(),
                         static_cast<int32_t>(extents.size()),
                         getDTypeCode(getElementTypeOrSelf(value)).value_or(-1),
                         isFrozenArgument(getOuter(value)),
                         static_cast<int32_t>(value.getNumUses()), nullptr,
                         isRowMajor(program, value)},
                        this,
                        value};
}

ArrayRef<const GraftValue *> NativeDelegate::describe(ValueRange list) {
  SmallVector<const GraftValue *> described;
  for (Value value : list)
    if (isSizedTensor(value.getType()))
      described.push_back(describe(value));
  return ArrayRef(described).copy(memory);
}

const GraftOp *NativeDelegate::describe(Operation *op) {
  auto aten = dyn_cast<AtenOp>(op);
  std::string name = aten ? ("torch.ops." + aten.getCallee()).str()
                          : op->getName().stripDialect().str();
  SmallVector<GraftAttribute> attributes;
  for (NamedAttribute attribute : op->getAttrs()) {
    if (aten || attribute.getNameDialect())
      continue;
    SmallVector<double> numbers;
    TypeSwitch<Attribute>(attribute.getValue())
        .Case<UnaryKindAttr, BinaryKindAttr, PredicateAttr>([&](auto kind) {
          name += ("." + stringifyEnum(kind.getValue())).str();
        })
        .Case([&](UnitAttr) { numbers.push_back(1); })
        .Case([&](BoolAttr truth) { numbers.push_back(truth.getValue()); })
        .Case([&](IntegerAttr integer) {
          numbers.push_back(integer.getValue().signedRoundToDouble());
        })
        .Case(
            [&](FloatAttr real) { numbers.push_back(real.getValueAsDouble()); })
        .Case([&](SizeAttr size) {
          if (std::optional<int64_t> known = size.getValue().getConstant())
            numbers.push_back(*known);
        })
        .Case([&](DenseI64ArrayAttr list) {
          llvm::append_range(numbers, list.asArrayRef());
        });
    if (!numbers.empty())
      attributes.push_back({save(attribute.getName().strref()),
                            ArrayRef(numbers).copy(memory).data(),
                            numbers.size()});
  }
  static constexpr double kSet = 1;
  if (program->hasAttr(attr::kTf32) &&
      isa<LinearOp, MatmulOp, ConvolutionOp>(op))
    attributes.push_back({"tf32", &kSet, 1});
  if (isMeasured)
    attributes.push_back({"measured", &kSet, 1});
  ArrayRef<const GraftValue *> operands = describe(op->getOperands());
  return new (memory) ShownOp{
      {save(name), operands.data(), operands.size(), describe(op->getResult(0)),
       ArrayRef(attributes).copy(memory).data(), attributes.size()},
      this,
      op,
      std::nullopt};
}

std::optional<std::string> NativeDelegate::claim(Operation *op,
                                                 const std::string &target) {
  const GraftOp *described = describe(op);
  if (const char *reason = compiler.claim(described, target.c_str()))
    return reason;
  for (Value result : op->getResults())
    describe(result)->producer = described;
  return std::nullopt;
}

llvm::Expected<std::string> NativeDelegate::serialize(ArrayRef<Operation *> ops,
                                                      ValueRange constants,
                                                      ValueRange inputs,
                                                      ValueRange outputs) {
  SmallVector<const GraftOp *> shown;
  for (Operation *op : ops) {
    if (!canShow(op))
      return llvm::createStringError("it cannot be shown this '" +
                                     op->getName().getStringRef() + "'");
    shown.push_back(describe(op));
    for (Value result : op->getResults())
      describe(result)->producer = shown.back();
  }
  ShownRegion described{{shown.data(), shown.size(), describe(constants).data(),
                         constants.size(), describe(inputs).data(),
                         inputs.size(), describe(outputs).data(),
                         outputs.size()},
                        this};
  std::string payload;
  auto write = [](void *sink, const char *bytes, size_t size) {
    static_cast<std::string *>(sink)->append(bytes, size);
  };
  if (compiler.serialize(&described, write, &payload) == GRAFT_OK)
    return payload;
  const char *cause = extensions.getError ? extensions.getError() : nullptr;
  return llvm::createStringError(Twine(cause ? cause : ""));
}

llvm::Expected<std::string> NativeDelegate::serialize(func::CallOp regionCall,
                                                      func::FuncOp region) {
  call = regionCall;
  callee = region;
  SmallVector<Value> constants, inputs;
  for (auto [use, argument] :
       llvm::zip(call->getOpOperands(), region.getArguments()))
    if (isSizedTensor(argument.getType()))
      (isOwned(use) ? constants : inputs).push_back(argument);
  Block &body = region.front();
  if (!llvm::all_of(region.getResultTypes(), isSizedTensor))
    return llvm::createStringError("it can give only tensors");
  return serialize(
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator())),
      constants, inputs, body.back().getOperands());
}
