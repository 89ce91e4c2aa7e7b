//===- DeadOps.cpp - Erases what a program does not need ------------------===//

#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"

using namespace mlir;

void graft::eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op))
      op.erase();
    else if (hasHostRegions(&op))
      for (Region &region : op.getRegions())
        eraseDeadOps(region.front());
  }
}
