//===- Levels.cpp - Orders claimed ops into regions without cycles --------===//

#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/Transforms/Collectives.h"
#include "graft/Dialect/Graft/Transforms/LateSizes.h"

using namespace mlir;
using namespace graft;

namespace {
struct Placement {
  /// Null for the host.
  StringAttr delegate;
  unsigned level = 0;
  unsigned usesLeft = 0;
};
} // namespace

static StringAttr getClaim(Operation *op) {
  if (auto claim = op->getAttrOfType<StringAttr>(attr::kClaim))
    return claim;
  return isa<AtenOp>(op) ? StringAttr::get(op->getContext(), kPyTorchDelegate)
                         : StringAttr();
}

std::deque<Level> graft::assignLevels(Block &block) {
  // An op is forgotten after its last use, which keeps this in the cache.
  DenseMap<Operation *, Placement> live;
  LateSizes sizes(block);
  DenseMap<Operation *, Placement> binders;
  std::deque<Level> levels;
  Placement lastEffect;
  // What follows a check may rely on it, as an index on a test of its range.
  // Likewise it may use a size that has been read.
  unsigned lastCheck = 0;
  for (Operation &op : block.without_terminator()) {
    Placement placement{getClaim(&op), lastCheck};
    bool checks = false;
    auto follow = [&](const Placement &earlier) {
      bool leaves = earlier.delegate && earlier.delegate != placement.delegate;
      placement.level = std::max(placement.level, earlier.level + leaves);
    };
    op.walk([&](Operation *nested) {
      checks |= isa<CheckOp, ExpectOp, ReadSizeOp>(nested);
      for (Value operand : nested->getOperands()) {
        auto producer = live.find(operand.getDefiningOp());
        if (producer == live.end())
          continue;
        follow(producer->second);
        if (!--producer->second.usesLeft)
          live.erase(producer);
      }
    });
    for (Value binder : sizes.getBinders(&op))
      follow(binders.lookup(binder.getDefiningOp()));
    // Kernels that stand between a collective and its wait are to run there.
    if (isWait(&op) && !levels.empty())
      placement.level = std::max<unsigned>(placement.level, levels.size() - 1);
    if (!isMemoryEffectFree(&op)) {
      follow(lastEffect);
      lastEffect = placement;
    }
    if (checks)
      lastCheck = placement.level;
    if (isCollective(&op) && !isWait(&op))
      lastCheck = placement.level + 1;
    for (Value result : op.getResults())
      placement.usesLeft += result.getNumUses();
    live[&op] = placement;
    if (sizes.isBinder(&op))
      binders[&op] = placement;
    levels.resize(std::max<size_t>(levels.size(), placement.level + 1));
    Level &level = levels[placement.level];
    (placement.delegate ? level.regions[placement.delegate] : level.host)
        .push_back(&op);
  }
  return levels;
}

bool graft::hasHostRegions(Operation *op) {
  return isa<ForOp, IfOp, WhileOp>(op) && !op->hasAttr(attr::kClaim);
}

SmallVector<Block *> graft::getHostBlocks(Operation *function) {
  SmallVector<Block *> blocks;
  for (Region &region : function->getRegions()) {
    for (Block &block : llvm::reverse(region)) {
      for (Operation &op : block)
        if (hasHostRegions(&op))
          blocks.append(getHostBlocks(&op));
      blocks.push_back(&block);
    }
  }
  return blocks;
}
