//===- Levels.cpp - Orders claimed ops into regions without cycles --------===//

#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/IR/Signature.h"

using namespace mlir;
using namespace graft;

namespace {
struct Placement {
  /// Null for the host.
  StringAttr delegate;
  unsigned level = 0;
};
} // namespace

static StringAttr getClaim(Operation *op) {
  if (auto claim = op->getAttrOfType<StringAttr>(attr::kClaim))
    return claim;
  return isa<AtenOp>(op) ? StringAttr::get(op->getContext(), kPyTorchDelegate)
                         : StringAttr();
}

std::vector<Level> graft::assignLevels(Block &block) {
  DenseMap<Operation *, Placement> placements;
  std::vector<Level> levels;
  Operation *lastEffect = nullptr;
  for (Operation &op : block.without_terminator()) {
    Placement placement{getClaim(&op)};
    auto follow = [&](Operation *producer) {
      auto found = placements.find(producer);
      if (found == placements.end())
        return;
      auto [delegate, level] = found->second;
      bool leaves = delegate && delegate != placement.delegate;
      placement.level = std::max(placement.level, level + leaves);
    };
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        follow(operand.getDefiningOp());
    });
    if (!isMemoryEffectFree(&op))
      follow(std::exchange(lastEffect, &op));
    placements[&op] = placement;
    levels.resize(std::max<size_t>(levels.size(), placement.level + 1));
    Level &level = levels[placement.level];
    (placement.delegate ? level.regions[placement.delegate] : level.host)
        .push_back(&op);
  }
  return levels;
}

SmallVector<Block *> graft::getHostBlocks(Operation *function) {
  SmallVector<Block *> blocks;
  for (Region &region : function->getRegions()) {
    for (Block &block : llvm::reverse(region)) {
      for (Operation &op : block)
        if (isa<RegionBranchOpInterface>(op) && !op.hasAttr(attr::kClaim))
          blocks.append(getHostBlocks(&op));
      blocks.push_back(&block);
    }
  }
  return blocks;
}
