//===- GraftToPlan.cpp - Turn a program into steps over buffers -----------===//

#include "Descriptions.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Analysis/VerifyLaunches.h"
#include "graft/Conversion/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/IR/SharedState.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_CONVERTGRAFTTOPLAN
#include "graft/Conversion/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
class PlanBuilder {
public:
  PlanBuilder(ModuleOp module, func::FuncOp function)
      : function(function), symbols(module), context(module.getContext()),
        declarations(context), initializer(context), steps(context),
        constants(function, &symbols) {}

  LogicalResult run();

private:
  plan::BufferType getBufferType(Value tensor, Attribute strides = {}) {
    return plan::BufferType::get(context,
                                 cast<RankedTensorType>(tensor.getType()),
                                 cast_if_present<SizesAttr>(strides));
  }
  void declareInputs();
  LogicalResult declareOutputs();
  Value getBuffer(Value tensor);
  LogicalResult convert(LaunchOp launch);
  LogicalResult convert(func::CallOp call);
  LogicalResult convert(CheckOp check);
  LogicalResult convert(ExpectOp expect);
  LogicalResult convert(ReadSizeOp read);
  LogicalResult convert(ForOp loop);
  LogicalResult convert(IfOp branch);
  LogicalResult convert(WhileOp loop);
  LogicalResult convertRegions(Operation *from, Operation *to);
  LogicalResult convert(Block &block);

  func::FuncOp function;
  SymbolTable symbols;
  MLIRContext *context;
  OpBuilder declarations, initializer, steps;
  DenseMap<Value, Value> buffers;
  FrozenValues constants;
  /// The symbols that the inputs bind, before any step runs.
  SmallVector<unsigned> earlySymbols;
  Initializer firstSteps{symbols};
  SmallVector<Operation *> runSteps;
  ObjectNumbers objects;
};
} // namespace

void PlanBuilder::declareInputs() {
  BitVector written = getWrittenArguments(function);
  for (BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    std::string label =
        getPaths(getOrigin(function, position))[0].getValue().str();
    Attribute value = function.getArgAttr(position, attr::kValue);
    if (auto size = dyn_cast_if_present<SizeAttr>(value);
        size && argument.getType().isInteger(64))
      plan::ScalarOp::create(declarations, argument.getLoc(), label, size);
    if (!isa<TensorType>(argument.getType()))
      continue;
    // A delegate's state is bound as early as a constant is.
    bool frozen = isBoundOnce(argument);
    plan::BufferType type =
        getBufferType(argument, function.getArgAttr(position, attr::kStrides));
    buffers[argument] = plan::InputOp::create(
        declarations, argument.getLoc(), type, label, frozen, written[position],
        !frozen && function.getArgAttr(position, attr::kStatic),
        cast_if_present<DenseIntElementsAttr>(value));
  }
}

LogicalResult PlanBuilder::declareOutputs() {
  Operation *terminator = function.front().getTerminator();
  for (auto [position, result] : llvm::enumerate(terminator->getOperands())) {
    if (isa<ObjectType>(result.getType()))
      continue;
    if (!isa<TensorType>(result.getType()))
      return emitError(terminator->getLoc())
             << "result " << position
             << " is an integer that is no size; give it as a tensor or a "
                "!graft.object";
    Value owner = getMemoryOwner(result);
    std::optional<unsigned> written = getWrittenArgument(function, position);
    if (written ? owner != function.getArgument(*written)
                : buffers.contains(owner))
      return emitError(terminator->getLoc())
             << "result " << position << " has no memory of its own; run "
             << "graft-filter-arguments and graft-assign-destinations first";
    if (!written)
      buffers[owner] = plan::OutputOp::create(
          declarations, owner.getLoc(),
          getBufferType(owner,
                        function.getResultAttr(position, attr::kStrides)));
  }
  return success();
}

Value PlanBuilder::getBuffer(Value tensor) {
  tensor = getMemoryOwner(tensor);
  Value &buffer = buffers[tensor];
  if (buffer)
    return buffer;
  SmallVector<unsigned> used = earlySymbols;
  collectSymbols(tensor.getType(), used);
  plan::Lifetime lifetime = plan::Lifetime::Scratch;
  if (constants.contains(tensor))
    lifetime = plan::Lifetime::Persistent;
  else if (used.size() > earlySymbols.size())
    lifetime = plan::Lifetime::Deferred;
  return buffer = plan::AllocOp::create(declarations, tensor.getLoc(),
                                        getBufferType(tensor), lifetime,
                                        IntegerAttr());
}

LogicalResult PlanBuilder::convert(LaunchOp launch) {
  auto config = symbols.lookup(launch.getKernel())
                    ->getAttrOfType<plan::KernelAttr>(plan::kKernelConfig);
  if (!config)
    return emitErrorInScope(launch.getLoc())
           << "the kernel '" << launch.getKernel() << "' has not been emitted";
  bool hoisted = constants.contains(launch.getResult(0));
  if (hoisted)
    firstSteps.steps.try_emplace(launch, firstSteps.steps.size());
  else
    runSteps.push_back(launch);
  auto getBuffers = [&](ValueRange tensors) {
    return llvm::map_to_vector(tensors,
                               [&](Value tensor) { return getBuffer(tensor); });
  };
  SmallVector<Value> inputs = getBuffers(launch.getInputs());
  auto batch = launch->getAttrOfType<StringAttr>(plan::kBatch);
  plan::LaunchOp::create(hoisted ? initializer : steps, launch.getLoc(),
                         batch ? batch.getValue() : launch.getKernel(), inputs,
                         getBuffers(launch.getOutputs()), config,
                         launch->hasAttr(plan::kJoined),
                         launch->getAttrOfType<IntegerAttr>(plan::kChained));
  return success();
}

LogicalResult PlanBuilder::convert(func::CallOp call) {
  auto region = symbols.lookup<func::FuncOp>(call.getCallee());
  auto delegate = region->getAttrOfType<StringAttr>(attr::kDelegate);
  if (!delegate || !region.getBody().hasOneBlock())
    return emitErrorInScope(call.getLoc())
           << "a program may call only delegate regions";
  DelegateAttr listed = findDelegate(function, delegate);
  if (!listed && delegate != kPyTorchDelegate)
    return emitErrorInScope(call.getLoc())
           << "there is no delegate named '" << delegate.getValue() << "'";
  bool isNative = listed && listed.getLibrary();
  Shape sizes;
  FailureOr<std::string> payload =
      isNative ? serializeNative(call, region, listed, sizes)
               : describeRegion(call, region, objects);
  if (failed(payload))
    return failure();

  SmallVector<Value> owned, inputs, outputs;
  for (OpOperand &use : call->getOpOperands()) {
    Value operand = use.get();
    auto size = operand.getDefiningOp<SizeOp>();
    if (size && !isNative)
      sizes.push_back(size.getValue().getValue());
    else if (isSizedTensor(operand.getType()))
      (isOwned(use) ? owned : inputs).push_back(getBuffer(operand));
    else if (!size && !isa<ObjectType>(operand.getType()))
      return emitErrorInScope(call.getLoc())
             << "a region can take only tensors, sizes and objects";
  }
  for (Value result : call.getResults()) {
    if (isSizedTensor(result.getType()))
      outputs.push_back(getBuffer(result));
    else if (!isa<ObjectType>(result.getType()))
      return emitErrorInScope(call.getLoc())
             << "a region can give only tensors and objects";
  }
  plan::CallOp::create(steps, call.getLoc(), delegate.getValue(), owned, inputs,
                       SizesAttr::get(context, sizes), outputs, *payload);
  runSteps.push_back(call);
  return success();
}

LogicalResult PlanBuilder::convert(CheckOp check) {
  plan::CheckOp::create(steps, check.getLoc(), getBuffer(check.getCondition()),
                        check.getMessage());
  runSteps.push_back(check);
  return success();
}

LogicalResult PlanBuilder::convert(ExpectOp expect) {
  plan::ExpectOp::create(steps, expect.getLoc(), expect.getMargin(),
                         expect.getMessage());
  runSteps.push_back(expect);
  return success();
}

LogicalResult PlanBuilder::convert(ReadSizeOp read) {
  plan::ReadSizeOp::create(steps, read.getLoc(), getBuffer(read.getTensor()),
                           read.getSymbol());
  runSteps.push_back(read);
  return success();
}

LogicalResult PlanBuilder::convertRegions(Operation *from, Operation *to) {
  Operation *last = &from->getRegions().back().front().back();
  for (auto [result, yielded] :
       llvm::zip(from->getResults(), last->getOperands()))
    if (getMemoryOwner(result) != getMemoryOwner(yielded))
      return emitErrorInScope(from->getLoc())
             << "result " << result.getResultNumber() << " of this '"
             << from->getName()
             << "' has no one place; run graft-assign-destinations first";
  runSteps.push_back(from);
  OpBuilder::InsertionGuard guard(steps);
  for (auto [source, target] :
       llvm::zip(from->getRegions(), to->getRegions())) {
    steps.setInsertionPointToEnd(&target.emplaceBlock());
    if (failed(convert(source.front())))
      return failure();
  }
  return success();
}

LogicalResult PlanBuilder::convert(IfOp branch) {
  return convertRegions(branch,
                        plan::IfOp::create(steps, branch.getLoc(),
                                           getBuffer(branch.getCondition())));
}

LogicalResult PlanBuilder::convert(ForOp loop) {
  return convertRegions(loop,
                        plan::ForOp::create(steps, loop.getLoc(),
                                            loop.getSymbol(), loop.getCount()));
}

LogicalResult PlanBuilder::convert(WhileOp loop) {
  Value condition = loop.getTestRegion().front().back().getOperand(0);
  return convertRegions(
      loop, plan::WhileOp::create(steps, loop.getLoc(), getBuffer(condition)));
}

LogicalResult PlanBuilder::convert(Block &block) {
  SmallVector<Operation *> ops, late;
  for (Operation &op : block.without_terminator()) {
    auto check = dyn_cast<CheckOp>(op);
    (check && check.getLate() ? late : ops).push_back(&op);
  }
  ops.append(late);
  return success(llvm::all_of(ops, [&](Operation *op) {
    return succeeded(
        TypeSwitch<Operation *, LogicalResult>(op)
            .Case<LaunchOp, func::CallOp, CheckOp, ExpectOp, ReadSizeOp, ForOp,
                  IfOp, WhileOp>([&](auto step) { return convert(step); })
            .Case<SizeOp, ObjectOp, AllocOp, BindSizesOp>(
                [](auto) { return success(); })
            .Default([](Operation *other) -> LogicalResult {
              return emitErrorInScope(other->getLoc())
                     << "'" << other->getName()
                     << "' is in no kernel or region";
            }));
  }));
}

LogicalResult PlanBuilder::run() {
  if (!function->hasAttr(attr::kConvention))
    return emitError(function.getLoc(), "run graft-filter-arguments first");
  OpBuilder builder(function);
  auto getList = [&](StringRef name) {
    auto list = function->getAttrOfType<ArrayAttr>(name);
    return list ? list : builder.getArrayAttr({});
  };
  auto program = plan::ProgramOp::create(
      builder, function.getLoc(), getList(attr::kSymbols),
      builder.getArrayAttr(llvm::filter_to_vector(getList(attr::kGuards),
                                                  llvm::IsaPred<GuardAttr>)),
      SizesAttr::get(context, {}), "", function.getName());
  steps.setInsertionPointToEnd(&program.getRegion().emplaceBlock());
  auto setup = plan::InitializerOp::create(steps, function.getLoc());
  initializer.setInsertionPointToEnd(&setup.getRegion().emplaceBlock());
  declarations.setInsertionPoint(setup);

  earlySymbols = getInputSymbols(function);
  declareInputs();
  if (failed(declareOutputs()) || failed(convert(function.front())) ||
      failed(verifyLaunches(function, symbols)))
    return failure();
  Shape reported;
  program.setSignature(
      describeProgram(function, firstSteps, runSteps, objects, reported));
  program.setReportedAttr(SizesAttr::get(context, reported));
  return success();
}

namespace {
struct ConvertGraftToPlan
    : graft::impl::ConvertGraftToPlanBase<ConvertGraftToPlan> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto functions = getEntryPoints(module);
    if (failed(functions) || failed(SharedState(module).verify()))
      return signalPassFailure();
    for (func::FuncOp function : *functions)
      if (failed(PlanBuilder(module, function).run()))
        return signalPassFailure();
    module->removeAttr(attr::kStage);
    for (auto done : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      done.erase();
  }
};
} // namespace
