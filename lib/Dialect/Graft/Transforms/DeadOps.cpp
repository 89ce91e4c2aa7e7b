//===- DeadOps.cpp - Erases what a program does not need ------------------===//

#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/LateSizes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"

using namespace mlir;

void graft::eraseDeadOps(Block &block) {
  LateSizes sizes(block);
  DenseSet<Operation *> binders;
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op) && !binders.contains(&op)) {
      op.erase();
      continue;
    }
    if (hasHostRegions(&op))
      for (Region &region : op.getRegions())
        eraseDeadOps(region.front());
    for (Value binder : sizes.getBinders(&op))
      binders.insert(binder.getDefiningOp());
  }
}
