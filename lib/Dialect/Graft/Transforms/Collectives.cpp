//===- Collectives.cpp - Communication that kernels overlap ---------------===//

#include "graft/Dialect/Graft/Transforms/Collectives.h"
#include "graft/Dialect/Graft/IR/Signature.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace graft;

bool graft::isCollective(Operation *op) {
  auto call = dyn_cast_if_present<AtenOp>(op);
  return call && (call.getCallee().starts_with("_c10d_functional") ||
                  call.getCallee().starts_with("_dtensor."));
}

bool graft::isWait(Operation *op) {
  return isCollective(op) &&
         cast<AtenOp>(op).getCallee().contains(".wait_tensor.") &&
         op->getNumOperands() == 1;
}

/// A view reads nothing, so it goes along.
static void sink(Operation *wait) {
  Block &block = *wait->getBlock();
  SetVector<Operation *> moving;
  moving.insert(wait);
  Operation *reader = block.getTerminator();
  for (size_t next = 0; next < moving.size(); ++next) {
    for (Operation *user : moving[next]->getUsers()) {
      Operation *outer = block.findAncestorOpInBlock(*user);
      if (isa<ViewOpInterface>(outer))
        moving.insert(outer);
      else if (outer->isBeforeInBlock(reader))
        reader = outer;
    }
  }
  auto passed = llvm::filter_to_vector(
      moving, [&](Operation *op) { return op->isBeforeInBlock(reader); });
  for (Operation *op : passed)
    op->moveBefore(reader);
}

void graft::delayWaits(Block &block) {
  for (AtenOp start : llvm::to_vector(block.getOps<AtenOp>())) {
    bool isOnlyAwaited = llvm::all_of(start.getResults(), [&](Value result) {
      return result.hasOneUse() && isWait(*result.user_begin()) &&
             result.user_begin()->getBlock() == &block;
    });
    if (!isCollective(start) || isWait(start) || !isOnlyAwaited ||
        start->hasAttr(attr::kClaim))
      continue;
    for (Value result : start.getResults()) {
      result.setType(ObjectType::get(start.getContext()));
      sink(*result.user_begin());
    }
  }
}
