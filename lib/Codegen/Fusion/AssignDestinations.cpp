//===- AssignDestinations.cpp - Decide which launches write in place ------===//

#include "Grouping.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

namespace graft {
#define GEN_PASS_DEF_ASSIGNDESTINATIONS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
class DestinationAssigner {
public:
  DestinationAssigner(ModuleOp module, func::FuncOp program)
      : program(program), symbols(module),
        terminator(program.front().getTerminator()),
        written(getWrittenArguments(program)) {}

  LogicalResult run();

private:
  func::FuncOp getKernel(LaunchOp launch) {
    return symbols.lookup<func::FuncOp>(launch.getKernel());
  }
  bool isScatter(LaunchOp launch) {
    return getKernel(launch)
               ->getAttrOfType<EmitterAttr>(attr::kKernel)
               .getValue() == Emitter::Scatter;
  }
  LaunchOp copy(Value value, Operation *before);
  void setTarget(LaunchOp launch, Value target);
  void placeScatter(LaunchOp launch);
  bool readsOnlyInPlace(LaunchOp launch, Value value);
  bool writeDirectly(Value value, BlockArgument argument);
  void placeResults();
  void assignStrides();

  func::FuncOp program;
  SymbolTable symbols;
  Operation *terminator;
  BitVector written;
  /// The arguments whose memory some launch has taken over.
  DenseSet<Value> overwritten;
};
} // namespace

static bool takesTarget(LaunchOp scatter) {
  return !scatter.getInputs().empty() &&
         scatter.getInputs().front().getType() == scatter.getType();
}

static bool isUsedAfter(Value value, Operation *op) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return op->isBeforeInBlock(user);
  });
}

LaunchOp DestinationAssigner::copy(Value value, Operation *before) {
  OpBuilder builder(before);
  auto identity = MaterializeOp::create(builder, value.getLoc(), value);
  KernelGroup group{Emitter::Loop, identity, {identity}};
  LaunchOp launch = outlineKernel(group, program, symbols, builder);
  identity.erase();
  return launch;
}

void DestinationAssigner::setTarget(LaunchOp launch, Value target) {
  launch.getTargetMutable().assign(target);
  getKernel(launch)->setAttr(attr::kInPlace,
                             UnitAttr::get(launch.getContext()));
  overwritten.insert(getMemoryOwner(target));
}

void DestinationAssigner::placeScatter(LaunchOp launch) {
  Value target = launch.getInputs().front();
  auto argument = dyn_cast<BlockArgument>(target);
  if (isUsedAfter(target, launch) ||
      llvm::count(launch.getInputs(), target) > 1 ||
      (argument && !written[argument.getArgNumber()])) {
    target = copy(target, launch);
    launch.getInputsMutable()[0].assign(target);
  }
  setTarget(launch, target);
}

/// Whether each element of `value` is read only to compute the element of the
/// result at the same index.
bool DestinationAssigner::readsOnlyInPlace(LaunchOp launch, Value value) {
  SetVector<Value> derived;
  for (auto [input, argument] :
       llvm::zip(launch.getInputs(), getKernel(launch).getArguments()))
    if (input == value)
      derived.insert(argument);
  for (size_t next = 0; next < derived.size(); ++next) {
    for (Operation *user : Value(derived[next]).getUsers()) {
      if (!isPointwise(user) && !isa<func::ReturnOp>(user))
        return false;
      derived.insert_range(user->getResults());
    }
  }
  return true;
}

/// Makes the launch that first fills the memory of `value` fill the argument's.
bool DestinationAssigner::writeDirectly(Value value, BlockArgument argument) {
  auto launch = getMemoryOwner(value).getDefiningOp<LaunchOp>();
  if (!launch || overwritten.contains(argument) ||
      isUsedAfter(argument, launch) || !readsOnlyInPlace(launch, argument))
    return false;
  setTarget(launch, argument);
  return true;
}

void DestinationAssigner::placeResults() {
  SmallVector<std::pair<OpOperand *, BlockArgument>> lateWrites;
  for (OpOperand &result : terminator->getOpOperands()) {
    std::optional<unsigned> position =
        getWrittenArgument(program, result.getOperandNumber());
    if (!position)
      continue;
    BlockArgument argument = program.getArgument(*position);
    if (getMemoryOwner(result.get()) != argument &&
        !writeDirectly(result.get(), argument))
      lateWrites.emplace_back(&result, argument);
  }
  DenseSet<Value> taken;
  for (OpOperand &result : terminator->getOpOperands()) {
    Value owner = getMemoryOwner(result.get());
    if (isa<TensorType>(owner.getType()) &&
        !program.getResultAttr(result.getOperandNumber(), attr::kWrites) &&
        (isa<BlockArgument>(owner) || !taken.insert(owner).second))
      result.set(copy(result.get(), terminator));
  }
  // One late write may replace what another is to copy, as in a swap.
  for (OpOperand *result : llvm::make_first_range(lateWrites))
    if (llvm::is_contained(llvm::make_second_range(lateWrites),
                           getMemoryOwner(result->get())))
      result->set(copy(result->get(), terminator));
  for (auto [result, argument] : lateWrites) {
    LaunchOp launch = copy(result->get(), terminator);
    setTarget(launch, argument);
    result->set(launch);
  }
}

void DestinationAssigner::assignStrides() {
  DenseMap<Value, Attribute> strides;
  for (BlockArgument argument : program.getArguments())
    strides[argument] =
        program.getArgAttr(argument.getArgNumber(), attr::kStrides);
  for (auto [position, result] : llvm::enumerate(terminator->getOperands()))
    strides.try_emplace(getMemoryOwner(result),
                        program.getResultAttr(position, attr::kStrides));
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    func::FuncOp kernel = getKernel(launch);
    for (auto [position, input] : llvm::enumerate(launch.getInputs()))
      if (Attribute known = strides.lookup(getMemoryOwner(input)))
        kernel.setArgAttr(position, attr::kStrides, known);
    if (Attribute known = strides.lookup(getMemoryOwner(launch)))
      kernel.setResultAttr(0, attr::kStrides, known);
  }
}

LogicalResult DestinationAssigner::run() {
  DenseSet<Operation *> kernels;
  for (Operation &op : program.front()) {
    auto launch = dyn_cast<LaunchOp>(op);
    if (launch ? launch.getTarget() ||
                     (isScatter(launch) && !takesTarget(launch)) ||
                     !kernels.insert(getKernel(launch)).second
               : getRole(&op) != Role::Boundary && !isa<SizeOp>(op))
      return emitErrorInScope(op.getLoc())
             << "expected the output of graft-fuse";
  }
  for (LaunchOp launch : llvm::to_vector(program.getOps<LaunchOp>()))
    if (isScatter(launch))
      placeScatter(launch);
  placeResults();
  assignStrides();
  return success();
}

namespace {
struct AssignDestinations
    : graft::impl::AssignDestinationsBase<AssignDestinations> {
  void runOnOperation() override {
    FailureOr<func::FuncOp> program = getEntryPoint(getOperation());
    if (failed(program) ||
        failed(DestinationAssigner(getOperation(), *program).run()))
      signalPassFailure();
  }
};
} // namespace
