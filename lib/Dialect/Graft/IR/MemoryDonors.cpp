//===- MemoryDonors.cpp - Which values take over the memory of others -----===//

#include "graft/Dialect/Graft/IR/Delegation.h"

using namespace mlir;
using namespace graft;

Value graft::getMemoryDonor(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *parent = argument.getOwner()->getParentOp();
    return isLoop(parent) ? parent->getOperand(argument.getArgNumber())
                          : Value();
  }
  auto result = cast<OpResult>(value);
  unsigned position = result.getResultNumber();
  if (auto launch = dyn_cast<LaunchOp>(result.getOwner()))
    return launch.getTargets().empty() ? Value()
                                       : launch.getTargets()[position];
  if (isLoop(result.getOwner()))
    return result.getOwner()->getOperand(position);
  if (auto branch = dyn_cast<IfOp>(result.getOwner()))
    return branch.getThenRegion().front().back().getOperand(position);
  OpOperand *updated = getUpdatedOperand(result);
  return updated ? updated->get() : Value();
}

bool graft::donatesMemory(OpOperand &use) {
  auto launch = dyn_cast<LaunchOp>(use.getOwner());
  return launch ? llvm::is_contained(launch.getTargets(), use.get())
                : isLoop(use.getOwner());
}

Value graft::getMemoryOwner(Value value) {
  while (Value donor = getMemoryDonor(value))
    value = donor;
  return value;
}
