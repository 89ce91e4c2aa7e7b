//===- VerifyLaunches.cpp - What a plan relies on of launches -------------===//

#include "graft/Analysis/VerifyLaunches.h"
#include "graft/Dialect/Graft/IR/Lifetimes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace graft;

namespace {
/// Each check says what is wrong with a launch, or nothing.
class LaunchChecker {
public:
  explicit LaunchChecker(func::FuncOp program);

  StringRef checkTarget(LaunchOp launch, func::FuncOp kernel) const;
  StringRef checkStrides(LaunchOp launch, func::FuncOp kernel) const;

private:
  BitVector written;
  /// By the owner of the memory, for the program's inputs and results.
  DenseMap<Value, Shape> strides;
  /// By the owner of the memory, all the values that lie in it at some time.
  DenseMap<Value, SmallVector<Value>> holders;
};
} // namespace

LaunchChecker::LaunchChecker(func::FuncOp program)
    : written(getWrittenArguments(program)) {
  program.walk([&](Block *block) {
    for (Value argument : block->getArguments())
      holders[getMemoryOwner(argument)].push_back(argument);
    for (Operation &op : *block)
      for (Value result : op.getResults())
        holders[getMemoryOwner(result)].push_back(result);
  });
  for (BlockArgument argument : program.getArguments())
    if (isSizedTensor(argument.getType()))
      strides[argument] = getArgumentStrides(program, argument.getArgNumber());
  for (OpOperand &result : program.front().back().getOpOperands())
    if (isSizedTensor(result.get().getType()))
      strides.try_emplace(getMemoryOwner(result.get()),
                          getResultStrides(program, result.getOperandNumber()));
}

/// Whether a value that exists before the launch is read after it.
static bool isReadAcross(Value value, LaunchOp launch) {
  Block *block = value.getParentBlock();
  Operation *peer = block->findAncestorOpInBlock(*launch);
  Operation *source = value.getDefiningOp();
  if (!peer || (source && !source->isBeforeInBlock(peer)))
    return false;
  return llvm::any_of(value.getUses(), [&](OpOperand &use) {
    auto user = dyn_cast<LaunchOp>(use.getOwner());
    bool isTarget = user && use.getOperandNumber() >= user.getInputs().size();
    return !isTarget && mayFollow(use.getOwner(), launch, block);
  });
}

StringRef LaunchChecker::checkTarget(LaunchOp launch,
                                     func::FuncOp kernel) const {
  ValueRange targets = launch.getTargets();
  Emitter emitter =
      kernel->getAttrOfType<EmitterAttr>(attr::kKernel).getValue();
  if (emitter == Emitter::Scatter &&
      (launch.getInputs().empty() || targets.empty() ||
       launch.getInputs()[0] != targets[0]))
    return "is a scatter whose target is not its first input";
  DenseSet<Value> owners;
  for (Value owner : llvm::map_range(targets, getMemoryOwner)) {
    if (!owners.insert(owner).second)
      return "gives two results the same memory";
    if (auto argument = dyn_cast<BlockArgument>(owner);
        argument && !written[argument.getArgNumber()])
      return "writes an input that no result of the program replaces";
    for (Value held : holders.lookup(owner))
      if (isReadAcross(held, launch))
        return "overwrites a tensor that is used afterwards";
  }
  return "";
}

StringRef LaunchChecker::checkStrides(LaunchOp launch,
                                      func::FuncOp kernel) const {
  auto agrees = [&](Value tensor, const Shape &assumed) {
    return assumed == strides.lookup_or(getMemoryOwner(tensor),
                                        getContiguousStrides(getShape(tensor)));
  };
  bool allAgree = true;
  for (auto [position, output] : llvm::enumerate(launch.getOutputs()))
    allAgree &= agrees(output, getResultStrides(kernel, position));
  for (auto [position, input] : llvm::enumerate(launch.getInputs()))
    allAgree &= agrees(input, getArgumentStrides(kernel, position));
  return allAgree ? ""
                  : "has a kernel that assumes other strides; run "
                    "graft-assign-destinations before it is emitted";
}

/// The kernel of a batch takes the parameters of every member.
static StringRef checkBatch(LaunchOp first) {
  auto size = first->getAttrOfType<IntegerAttr>(plan::kBatchSize);
  if (!size)
    return "";
  int64_t members = 1;
  for (Operation *next = first->getNextNode(); next->hasAttr(plan::kJoined);
       next = next->getNextNode())
    ++members;
  return members == size.getInt()
             ? ""
             : "begins a batch that has changed since graft-batch-launches";
}

LogicalResult graft::verifyLaunches(func::FuncOp program,
                                    const SymbolTable &kernels) {
  LaunchChecker checker(program);
  WalkResult walk = program.walk([&](LaunchOp launch) -> WalkResult {
    auto kernel = kernels.lookup<func::FuncOp>(launch.getKernel());
    for (StringRef problem :
         {checker.checkTarget(launch, kernel),
          checker.checkStrides(launch, kernel), checkBatch(launch)})
      if (!problem.empty())
        return emitErrorInScope(launch.getLoc()) << "this launch " << problem;
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}
