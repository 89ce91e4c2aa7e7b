//===- FilterArguments.cpp - Keep what run-time code needs ----------------===//

#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_FILTERARGUMENTS
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
class ArgumentFilter {
public:
  ArgumentFilter(func::FuncOp function, ArrayRef<func::CallOp> calls)
      : function(function), calls(calls), context(function.getContext()),
        droppedArguments(function.getNumArguments()),
        droppedResults(function.getNumResults()) {}

  void run();

private:
  void replaceScalarsWithSizes();
  ResultRuleAttr classifyResult(unsigned result, Value value);
  void findNeededTensors();
  ArgumentRuleAttr classifyArgument(BlockArgument argument);
  void updateCall(func::CallOp call);

  func::FuncOp function;
  ArrayRef<func::CallOp> calls;
  MLIRContext *context;
  BitVector droppedArguments, droppedResults, neededTensors;
  /// The sizes that the needed tensors supply.
  Shape suppliedSizes;
  SmallVector<ResultRuleAttr> resultRules;
  unsigned nextArgument = 0, nextResult = 0;
};
} // namespace

/// Makes every integer argument a size expression, so that later passes know of
/// one kind of scalar only.
void ArgumentFilter::replaceScalarsWithSizes() {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  for (BlockArgument argument : function.getArguments()) {
    if (!argument.getType().isInteger(64))
      continue;
    unsigned position = argument.getArgNumber();
    auto size = function.getArgAttrOfType<SizeAttr>(position, attr::kValue);
    if (!size) {
      size =
          SizeAttr::get(context, addSymbol(function, INT64_MIN, INT64_MAX, 1));
      function.setArgAttr(position, attr::kValue, size);
    }
    if (!argument.use_empty())
      argument.replaceAllUsesWith(
          SizeOp::create(builder, argument.getLoc(), size));
  }
}

ResultRuleAttr ArgumentFilter::classifyResult(unsigned result, Value value) {
  auto rule = [&](ResultKind kind, std::optional<unsigned> position,
                  Attribute detail = {}) {
    if (kind == ResultKind::Computed || kind == ResultKind::Write)
      ++nextResult;
    else
      droppedResults.set(result);
    return ResultRuleAttr::get(context, kind, position, detail);
  };
  if (std::optional<unsigned> written = getWrittenArgument(function, result))
    return rule(ResultKind::Write, written);

  if (auto alias =
          function.getResultAttrOfType<AliasAttr>(result, attr::kAlias)) {
    unsigned owner = alias.getPosition();
    bool ofInput = alias.getKind() == AliasKind::Input;
    ResultKind kind = ofInput ? ResultKind::Input : ResultKind::Repeat;
    Shape strides = getResultStrides(function, result);
    Type ownerType = ofInput ? function.getArgumentTypes()[owner]
                             : function.getResultTypes()[owner];
    bool whole = alias.getOffset() == 0 && value.getType() == ownerType &&
                 strides == (ofInput ? getArgumentStrides(function, owner)
                                     : getResultStrides(function, owner));
    // A caller in the IR has values but no memory, so cannot build a view, nor
    // see a write through one.
    if (calls.empty() || (whole && (!ofInput || isa<BlockArgument>(value))))
      return rule(kind, owner,
                  whole ? Attribute()
                        : ViewAttr::get(
                              context, SizesAttr::get(context, getShape(value)),
                              SizesAttr::get(context, strides),
                              alias.getOffset()));
  }
  if (auto size = value.getDefiningOp<SizeOp>())
    return rule(ResultKind::Size, {}, size.getValue());
  if (auto object = value.getDefiningOp<ObjectOp>())
    return isa<UnitAttr>(object.getValue())
               ? rule(ResultKind::None, {})
               : rule(ResultKind::Constant, {}, object.getValue());
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && !isa<TensorType>(value.getType()))
    return rule(ResultKind::Input, argument.getArgNumber());
  return rule(ResultKind::Computed, nextResult);
}

void ArgumentFilter::findNeededTensors() {
  neededTensors = getWrittenArguments(function);
  for (ResultRuleAttr rule : resultRules)
    if (rule.getKind() == ResultKind::Input)
      neededTensors.set(rule.getPosition().value_or(0));
  for (unsigned position : llvm::seq(function.getNumArguments()))
    if (!getArgumentGuards(function, getOrigin(function, position)).empty())
      neededTensors.set(position);
  // An unused tensor stays while no other gives a value to its symbols.
  for (bool unused : {false, true}) {
    for (BlockArgument argument : function.getArguments()) {
      if (!isSizedTensor(argument.getType()))
        continue;
      unsigned position = argument.getArgNumber();
      Shape sizes = getShape(argument);
      auto isMissing = [&](const IndexExpr &size) {
        return !size.getConstant() && !llvm::is_contained(suppliedSizes, size);
      };
      if (unused ? llvm::any_of(sizes, isMissing)
                 : neededTensors[position] || !argument.use_empty()) {
        neededTensors.set(position);
        llvm::append_range(suppliedSizes,
                           llvm::filter_to_vector(sizes, isMissing));
      }
    }
  }
}

ArgumentRuleAttr ArgumentFilter::classifyArgument(BlockArgument argument) {
  unsigned position = argument.getArgNumber();
  Attribute origin = getOrigin(function, position);
  Attribute value = function.getArgAttr(position, attr::kValue);
  auto pass = [&](ArgumentKind kind) {
    if (!function.getArgAttr(position, attr::kOrigin))
      function.setArgAttr(position, attr::kOrigin, origin);
    return ArgumentRuleAttr::get(context, kind, origin, nextArgument++, {});
  };
  auto drop = [&](ArgumentKind kind, Attribute detail = {}) {
    droppedArguments.set(position);
    return ArgumentRuleAttr::get(context, kind, origin, {}, detail);
  };
  if (isa<TensorType>(argument.getType()))
    return neededTensors[position] ? pass(ArgumentKind::Tensor)
                                   : drop(ArgumentKind::Dropped);
  if (argument.getType().isInteger(64)) {
    const IndexExpr &size = cast<SizeAttr>(value).getValue();
    if (std::optional<int64_t> constant = size.getConstant())
      return drop(ArgumentKind::Guarded,
                  IntegerAttr::get(argument.getType(), *constant));
    return llvm::is_contained(suppliedSizes, size)
               ? drop(ArgumentKind::Size, value)
               : pass(ArgumentKind::Scalar);
  }
  if (!argument.use_empty())
    return pass(ArgumentKind::Object);
  return value ? drop(ArgumentKind::Guarded, value)
               : drop(ArgumentKind::Dropped);
}

void ArgumentFilter::updateCall(func::CallOp call) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  SmallVector<Value> operands;
  for (auto [position, operand] : llvm::enumerate(call.getOperands()))
    if (!droppedArguments[position])
      operands.push_back(operand);
  auto updated = func::CallOp::create(builder, function, operands);

  SmallVector<Value> results(call.getNumResults());
  unsigned next = 0;
  for (auto [position, result] : llvm::enumerate(results))
    if (!droppedResults[position])
      result = updated.getResult(next++);
  for (auto [rule, result] : llvm::zip(resultRules, results)) {
    unsigned position = rule.getPosition().value_or(0);
    if (rule.getKind() == ResultKind::Input)
      result = call.getOperand(position);
    else if (rule.getKind() == ResultKind::Repeat)
      result = results[position];
    else if (rule.getKind() == ResultKind::Size)
      result = SizeOp::create(builder, cast<SizeAttr>(rule.getValue()));
    else if (!result)
      result = ObjectOp::create(
          builder, rule.getValue() ? rule.getValue() : builder.getUnitAttr());
  }
  call.replaceAllUsesWith(results);
  call.erase();
}

void ArgumentFilter::run() {
  replaceScalarsWithSizes();
  Operation *terminator = function.front().getTerminator();
  for (auto [result, value] : llvm::enumerate(terminator->getOperands()))
    resultRules.push_back(classifyResult(result, value));
  for (unsigned result : llvm::seq(function.getNumResults()))
    function.removeResultAttr(result, StringAttr::get(context, attr::kAlias));
  terminator->eraseOperands(droppedResults);
  (void)function.eraseResults(droppedResults);
  eraseDeadOps(function.front());

  findNeededTensors();
  SmallVector<ArgumentRuleAttr> argumentRules;
  for (BlockArgument argument : function.getArguments())
    argumentRules.push_back(classifyArgument(argument));
  (void)function.eraseArguments(droppedArguments);
  function->setAttr(attr::kConvention,
                    ConventionAttr::get(context, argumentRules, resultRules));
  for (func::CallOp call : calls)
    updateCall(call);
}

static LogicalResult checkSignature(func::FuncOp function) {
  if (failed(verifyProgramBody(function)))
    return failure();
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (!isSizedTensor(type) && !type.isInteger(64) && !isa<ObjectType>(type))
      return emitError(function.getLoc())
             << "a program takes and gives i64, !graft.object, and ranked "
                "tensors with #graft.sizes for each '?', but not "
             << type;
  return verifySymbols(function);
}

namespace {
struct FilterArguments : graft::impl::FilterArgumentsBase<FilterArguments> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (func::FuncOp function : getPrograms(module)) {
      if (function->hasAttr(attr::kConvention))
        continue;
      if (failed(checkSignature(function)))
        return signalPassFailure();
      SmallVector<func::CallOp> calls;
      module.walk([&](func::CallOp call) {
        if (call.getCallee() == function.getName())
          calls.push_back(call);
      });
      ArgumentFilter(function, calls).run();
    }
  }
};
} // namespace
