//===- AssignDestinations.cpp - Decide which launches write in place ------===//

#include "Grouping.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/Lifetimes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"

namespace graft {
#define GEN_PASS_DEF_ASSIGNDESTINATIONS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
/// An operand of a terminator, and the value whose memory it must end up in.
struct Delivery {
  OpOperand *use;
  Value destination;
};

class DestinationAssigner {
public:
  DestinationAssigner(func::FuncOp program, SymbolTable &symbols)
      : program(program), symbols(symbols),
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
  OpResult copy(Value value, Operation *before);
  void setTarget(OpResult result, Value target);
  bool mayOverwrite(Value value, Operation *op);
  bool readsOnlyInPlace(LaunchOp launch, Value value);
  bool deliverDirectly(const Delivery &delivery);
  void deliverByCopies(SmallVector<Delivery> pending);
  void deliver(Block &block, ValueRange destinations);
  void place(LaunchOp scatter);
  void place(IfOp branch);
  void placeLoop(Operation *loop);
  void place(Block &block);
  void placeResults();
  void assignStrides();

  func::FuncOp program;
  SymbolTable &symbols;
  Operation *terminator;
  BitVector written;
  /// Those that leave the inputs as they were if they fail.
  SmallVector<CheckOp> checks;
};
} // namespace

static bool takesTarget(LaunchOp scatter) {
  return !scatter.getInputs().empty() &&
         scatter.getResultTypes() ==
             TypeRange(scatter.getInputs().take_front());
}

OpResult DestinationAssigner::copy(Value value, Operation *before) {
  OpBuilder builder(before);
  auto identity = MaterializeOp::create(builder, value.getLoc(), value);
  KernelGroup group{Emitter::Loop, identity, {identity}};
  LaunchOp launch = outlineKernel(group, program, symbols, builder);
  identity.erase();
  return launch->getResult(0);
}

/// The launch's other results get fresh memory, until they are given a target.
void DestinationAssigner::setTarget(OpResult result, Value target) {
  auto launch = cast<LaunchOp>(result.getOwner());
  OpBuilder builder(launch);
  if (launch.getTargets().empty())
    for (Type type : launch.getResultTypes())
      launch.getTargetsMutable().append(
          AllocOp::create(builder, launch.getLoc(), type).getResult());
  OpOperand &use = launch.getTargetsMutable()[result.getResultNumber()];
  Operation *fresh = use.get().getDefiningOp();
  use.set(target);
  fresh->erase();
  getKernel(launch)->setAttr(attr::kInPlace,
                             UnitAttr::get(launch.getContext()));
}

bool DestinationAssigner::mayOverwrite(Value value, Operation *op) {
  if (isLiveAfter(value, op))
    return false;
  auto argument = dyn_cast<BlockArgument>(getMemoryOwner(value));
  return !argument || (written[argument.getArgNumber()] &&
                       llvm::none_of(checks, [&](CheckOp check) {
                         return op->isAncestor(check) ||
                                mayFollow(check, op, &program.front());
                       }));
}

/// Whether each element of `value` is read only in the step that stores the
/// results at the same index. Attention stores its two results apart.
bool DestinationAssigner::readsOnlyInPlace(LaunchOp launch, Value value) {
  func::FuncOp kernel = getKernel(launch);
  bool storesApart = llvm::any_of(
      kernel.getOps<AttentionOpInterface>(),
      [](AttentionOpInterface op) { return op->getNumResults() > 1; });
  for (auto [input, argument] :
       llvm::zip(launch.getInputs(), kernel.getArguments()))
    if (input == value && (storesApart || !isReadPointwise(argument)))
      return false;
  return true;
}

/// The result that alone fills fresh memory, or else that memory.
static Value findWriter(Value holder) {
  if (!holder.getDefiningOp<AllocOp>() || !holder.hasOneUse())
    return holder;
  auto launch = dyn_cast<LaunchOp>(*holder.user_begin());
  if (!launch || launch->getBlock() != holder.getParentBlock())
    return holder;
  return launch.getResult(holder.use_begin()->getOperandNumber() -
                          launch.getInputs().size());
}

/// Makes what first fills the memory of the value fill the destination's.
bool DestinationAssigner::deliverDirectly(const Delivery &delivery) {
  auto [use, destination] = delivery;
  if (getMemoryOwner(use->get()) == getMemoryOwner(destination))
    return true;
  Block &block = *use->getOwner()->getBlock();
  Value holder = findWriter(getFirstHolder(use->get(), block));
  Operation *first = holder.getDefiningOp();
  if (!first || first->getBlock() != &block ||
      isOverwrittenIn(destination, block) || !mayOverwrite(destination, first))
    return false;
  if (auto memory = dyn_cast<AllocOp>(first)) {
    memory.replaceAllUsesWith(destination);
    memory.erase();
    return true;
  }
  auto launch = dyn_cast<LaunchOp>(first);
  if (!launch || !readsOnlyInPlace(launch, destination))
    return false;
  setTarget(cast<OpResult>(holder), destination);
  return true;
}

/// One copy may replace what another is to read, as in a swap.
void DestinationAssigner::deliverByCopies(SmallVector<Delivery> pending) {
  while (!pending.empty()) {
    auto *next = llvm::find_if(pending, [&](const Delivery &candidate) {
      return llvm::none_of(pending, [&](const Delivery &other) {
        return getMemoryOwner(other.use->get()) ==
               getMemoryOwner(candidate.destination);
      });
    });
    if (next == pending.end()) {
      OpOperand *use = pending.front().use;
      use->set(copy(use->get(), use->getOwner()));
      std::rotate(pending.begin(), pending.begin() + 1, pending.end());
      continue;
    }
    OpResult copied = copy(next->use->get(), next->use->getOwner());
    setTarget(copied, next->destination);
    next->use->set(copied);
    pending.erase(next);
  }
}

void DestinationAssigner::deliver(Block &block, ValueRange destinations) {
  SmallVector<Delivery> pending;
  for (auto [use, destination] :
       llvm::zip(block.back().getOpOperands(), destinations))
    if (!deliverDirectly({&use, destination}))
      pending.push_back({&use, destination});
  deliverByCopies(pending);
}

void DestinationAssigner::place(LaunchOp scatter) {
  Value target = scatter.getInputs().front();
  if (!mayOverwrite(target, scatter) ||
      llvm::count(scatter.getInputs(), target) > 1) {
    target = copy(target, scatter);
    scatter.getInputsMutable()[0].assign(target);
  }
  setTarget(scatter->getResult(0), target);
}

/// A result stays in the memory that an arm found it in, if nothing else needs
/// that. So a cache that one arm updates is not copied by the other.
void DestinationAssigner::place(IfOp branch) {
  Block *arms[] = {&branch.getThenRegion().front(),
                   &branch.getElseRegion().front()};
  for (Block *arm : arms)
    place(*arm);
  SmallVector<Value> destinations(branch.getNumResults());
  for (auto [result, first, second, destination] :
       llvm::zip(branch.getResults(), arms[0]->back().getOperands(),
                 arms[1]->back().getOperands(), destinations))
    if (first == second)
      result.replaceAllUsesWith(destination = first);
  OpBuilder builder(branch);
  for (auto [position, destination] : llvm::enumerate(destinations)) {
    for (Block *arm : arms) {
      Value holder = getFirstHolder(arm->back().getOperand(position), *arm);
      if (!destination && holder.getParentBlock() != arm &&
          !llvm::is_contained(destinations, holder) &&
          mayOverwrite(holder, branch))
        destination = holder;
    }
    if (!destination)
      destination =
          AllocOp::create(builder, branch.getLoc(), branch.getType(position));
  }
  for (Block *arm : arms)
    deliver(*arm, destinations);
}

void DestinationAssigner::placeLoop(Operation *loop) {
  for (OpOperand &init : loop->getOpOperands())
    if (!mayOverwrite(init.get(), loop) ||
        llvm::any_of(init.get().getUses(), [&](OpOperand &use) {
          return &use != &init && loop->isAncestor(use.getOwner());
        }))
      init.set(copy(init.get(), loop));
  for (Region &region : loop->getRegions())
    place(region.front());
  Block &body = loop->getRegions().back().front();
  deliver(body, body.getArguments());
}

void DestinationAssigner::place(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto launch = dyn_cast<LaunchOp>(op); launch && isScatter(launch))
      place(launch);
    else if (auto branch = dyn_cast<IfOp>(op))
      place(branch);
    else if (isLoop(op))
      placeLoop(op);
  }
}

void DestinationAssigner::placeResults() {
  SmallVector<Delivery> lateWrites;
  for (OpOperand &result : terminator->getOpOperands()) {
    std::optional<unsigned> position =
        getWrittenArgument(program, result.getOperandNumber());
    if (position && !deliverDirectly({&result, program.getArgument(*position)}))
      lateWrites.push_back({&result, program.getArgument(*position)});
  }
  DenseSet<Value> taken;
  for (OpOperand &result : terminator->getOpOperands()) {
    Value owner = getMemoryOwner(result.get());
    if (isa<TensorType>(owner.getType()) &&
        !program.getResultAttr(result.getOperandNumber(), attr::kWrites) &&
        (isa<BlockArgument>(owner) || !taken.insert(owner).second))
      result.set(copy(result.get(), terminator));
  }
  deliverByCopies(lateWrites);
}

void DestinationAssigner::assignStrides() {
  DenseMap<Value, Attribute> strides;
  for (BlockArgument argument : program.getArguments())
    strides[argument] =
        program.getArgAttr(argument.getArgNumber(), attr::kStrides);
  for (auto [position, result] : llvm::enumerate(terminator->getOperands()))
    strides.try_emplace(getMemoryOwner(result),
                        program.getResultAttr(position, attr::kStrides));
  program.walk([&](LaunchOp launch) {
    func::FuncOp kernel = getKernel(launch);
    for (auto [position, input] : llvm::enumerate(launch.getInputs()))
      if (Attribute known = strides.lookup(getMemoryOwner(input)))
        kernel.setArgAttr(position, attr::kStrides, known);
    for (auto [position, output] : llvm::enumerate(launch.getOutputs()))
      if (Attribute known = strides.lookup(getMemoryOwner(output)))
        kernel.setResultAttr(position, attr::kStrides, known);
  });
}

LogicalResult DestinationAssigner::run() {
  DenseSet<Operation *> kernels;
  for (Block *block : getHostBlocks(program)) {
    for (Operation &op : *block) {
      auto launch = dyn_cast<LaunchOp>(op);
      if (launch ? !launch.getTargets().empty() ||
                       (isScatter(launch) && !takesTarget(launch)) ||
                       !kernels.insert(getKernel(launch)).second
                 : getRole(&op) != Role::Boundary && !isa<SizeOp>(op))
        return emitErrorInScope(op.getLoc())
               << "expected the output of graft-fuse";
      if (auto check = dyn_cast<CheckOp>(op); check && !check.getLate())
        checks.push_back(check);
    }
  }
  place(program.front());
  placeResults();
  assignStrides();
  return success();
}

namespace {
struct AssignDestinations
    : graft::impl::AssignDestinationsBase<AssignDestinations> {
  void runOnOperation() override {
    auto run = [](func::FuncOp program, SymbolTable &symbols) {
      return DestinationAssigner(program, symbols).run();
    };
    if (failed(formKernels(getOperation(), getArgument(), Stage::Placed, run)))
      signalPassFailure();
  }
};
} // namespace
