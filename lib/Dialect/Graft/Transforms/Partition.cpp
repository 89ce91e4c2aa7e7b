//===- Partition.cpp - Group claimed ops into delegate regions ------------===//

#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

namespace graft {
#define GEN_PASS_DEF_PARTITION
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct Placement {
  /// Null for the host.
  StringAttr delegate;
  unsigned level = 0;
};

struct Level {
  SmallVector<Operation *> host;
  llvm::MapVector<StringAttr, SmallVector<Operation *>> regions;
};
} // namespace

static StringAttr getClaim(Operation *op) {
  if (auto claim = op->getAttrOfType<StringAttr>(attr::kClaim))
    return claim;
  return isa<AtenOp>(op) ? StringAttr::get(op->getContext(), kPyTorchDelegate)
                         : StringAttr();
}

static std::vector<Level> assignLevels(Block &block) {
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

static void createRegion(OpBuilder &builder, StringAttr delegate,
                         ArrayRef<Operation *> ops) {
  auto *body = new Block;
  for (Operation *op : ops) {
    op->removeAttr(attr::kClaim);
    op->moveBefore(body, body->end());
  }
  auto isOutside = [&](OpOperand &use) {
    return !body->findAncestorOpInBlock(*use.getOwner());
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        results.push_back(result);

  Location location = builder.getFusedLoc(
      llvm::map_to_vector(ops, [](Operation *op) { return op->getLoc(); }));
  auto region = DelegateOp::create(builder, location,
                                   ValueRange(results).getTypes(), delegate);
  region.getRegion().push_back(body);
  for (auto [inner, outer] : llvm::zip(results, region.getResults()))
    inner.replaceUsesWithIf(outer, isOutside);
  OpBuilder inside = OpBuilder::atBlockEnd(body);
  YieldOp::create(inside, location, results);
}

namespace {
struct Partition : graft::impl::PartitionBase<Partition> {
  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    for (Block &block : getOperation().getBody()) {
      OpBuilder builder = OpBuilder::atBlockTerminator(&block);
      // Within a level, a region may use the host's ops but not the reverse.
      for (Level &level : assignLevels(block)) {
        for (Operation *op : level.host)
          op->moveBefore(block.getTerminator());
        for (auto &[delegate, ops] : level.regions)
          createRegion(builder, delegate, ops);
      }
    }
  }
};
} // namespace
