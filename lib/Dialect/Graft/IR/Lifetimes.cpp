//===- Lifetimes.cpp - When the memory of a value may be written over -----===//

#include "graft/Dialect/Graft/IR/Lifetimes.h"

using namespace mlir;
using namespace graft;

bool graft::mayFollow(Operation *other, Operation *op, Block *scope) {
  for (;; op = op->getParentOp()) {
    Operation *peer = op->getBlock()->findAncestorOpInBlock(*other);
    if (peer && op->isBeforeInBlock(peer))
      return true;
    if (op->getBlock() == scope)
      return false;
    if (isLoop(op->getParentOp()) && op->getParentOp()->isProperAncestor(other))
      return true;
  }
}

bool graft::isLiveAfter(Value value, Operation *op) {
  // What a loop's test is given goes on to the body or to the results.
  auto loop = dyn_cast<WhileOp>(value.getParentBlock()->getParentOp());
  if (loop && isa<BlockArgument>(value) &&
      value.getParentRegion() == &loop.getTestRegion())
    return true;
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return mayFollow(user, op, value.getParentBlock());
  });
}

bool graft::isOverwrittenIn(Value value, Block &block) {
  return llvm::any_of(value.getUses(), [&](OpOperand &use) {
    return donatesMemory(use) && block.findAncestorOpInBlock(*use.getOwner());
  });
}

Value graft::getFirstHolder(Value value, Block &block) {
  while (Operation *op = value.getDefiningOp()) {
    Value donor = getMemoryDonor(value);
    if (!donor || !block.findAncestorOpInBlock(*op))
      break;
    value = donor;
  }
  return value;
}
