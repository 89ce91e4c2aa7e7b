//===- Partition.cpp - Group claimed ops into delegate regions ------------===//

#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Collectives.h"
#include "graft/Dialect/Graft/Transforms/LateSizes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace graft {
#define GEN_PASS_DEF_PARTITION
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// For each result that binds a size, the ops that mention the size.
using SizeUsers = DenseMap<Value, SmallVector<Operation *>>;

static SizeUsers findSizeUsers(Block &block) {
  LateSizes sizes(block);
  SizeUsers users;
  for (Operation &op : block)
    for (Value binder : sizes.getBinders(&op))
      users[binder].push_back(&op);
  return users;
}

static void createRegion(OpBuilder &builder, StringAttr delegate,
                         ArrayRef<Operation *> ops,
                         const SizeUsers &sizeUsers) {
  auto *body = new Block;
  for (Operation *op : ops) {
    op->removeAttr(attr::kClaim);
    op->removeAttr(attr::kRegion);
    op->moveBefore(body, body->end());
  }
  auto isOutside = [&](OpOperand &use) {
    return !body->findAncestorOpInBlock(*use.getOwner());
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside) ||
          llvm::any_of(sizeUsers.lookup(result), [&](Operation *user) {
            return user->getBlock() != body;
          }))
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

static LogicalResult checkClaim(Operation *op, func::FuncOp program) {
  auto claim = op->getAttrOfType<StringAttr>(attr::kClaim);
  if (!claim && op->hasAttr(attr::kRegion))
    return emitErrorInScope(op->getLoc())
           << "'graft.region' needs a 'graft.claim'";
  if (!claim)
    return success();
  if (op->hasTrait<OpTrait::IsTerminator>() || isa<DelegateOp>(op))
    return emitErrorInScope(op->getLoc())
           << "a '" << op->getName() << "' cannot be claimed";
  if (program->hasAttr(attr::kDelegates) && claim != kPyTorchDelegate &&
      !findDelegate(program, claim))
    return emitErrorInScope(op->getLoc())
           << "'" << claim.getValue()
           << "' claims this op, but is not in 'graft.delegates'";
  return success();
}

static SmallVector<Operation *> getEffects(Block &block) {
  SmallVector<Operation *> effects;
  block.walk([&](Operation *op) {
    if (!op->getNumRegions() && !isMemoryEffectFree(op) &&
        !op->hasTrait<OpTrait::IsTerminator>())
      effects.push_back(op);
  });
  return effects;
}

using NumberedGroups =
    llvm::MapVector<std::pair<StringAttr, int64_t>, SmallVector<Operation *>>;

/// Forms the regions that `graft.region` spells out.
static LogicalResult createNumberedRegions(Block &block, NumberedGroups &groups,
                                           const SizeUsers &sizeUsers) {
  SmallVector<Operation *> effects =
      groups.empty() ? SmallVector<Operation *>() : getEffects(block);
  for (auto &[key, ops] : groups) {
    OpBuilder builder(ops.back()->getNextNode());
    createRegion(builder, key.first, ops, sizeUsers);
    bool acyclic = sortTopologically(&block);
    if (!acyclic || getEffects(block) != effects)
      return emitErrorInScope(ops.back()->getLoc())
             << "region " << key.second << " of '" << key.first.getValue()
             << "' "
             << (acyclic ? "would change the order of effects"
                         : "forms a cycle: an op outside it both uses and "
                           "feeds it");
  }
  return success();
}

static LogicalResult partitionRegions(Operation *parent, func::FuncOp program);

static LogicalResult partitionBlock(Block &block, func::FuncOp program) {
  NumberedGroups groups;
  for (Operation &op : block) {
    if (failed(checkClaim(&op, program)) ||
        (hasHostRegions(&op) && failed(partitionRegions(&op, program))))
      return failure();
    if (auto number = op.getAttrOfType<IntegerAttr>(attr::kRegion))
      groups[{op.getAttrOfType<StringAttr>(attr::kClaim), number.getInt()}]
          .push_back(&op);
  }
  delayWaits(block);
  SizeUsers sizeUsers = findSizeUsers(block);
  if (failed(createNumberedRegions(block, groups, sizeUsers)))
    return failure();
  OpBuilder builder = OpBuilder::atBlockTerminator(&block);
  for (Level &level : assignLevels(block)) {
    for (Operation *op : level.host)
      op->moveBefore(block.getTerminator());
    for (auto &[delegate, ops] : level.regions)
      createRegion(builder, delegate, ops, sizeUsers);
  }
  return success();
}

static LogicalResult partitionRegions(Operation *parent, func::FuncOp program) {
  for (Region &region : parent->getRegions())
    for (Block &block : region)
      if (failed(partitionBlock(block, program)))
        return failure();
  return success();
}

namespace {
struct Partition : graft::impl::PartitionBase<Partition> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (isProgram(program) && failed(partitionRegions(program, program)))
      signalPassFailure();
  }
};
} // namespace
