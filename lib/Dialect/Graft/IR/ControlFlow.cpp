//===- ControlFlow.cpp - Branches, loops and checks -----------------------===//

#include "Folding.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace graft;

static LogicalResult expectYield(Region &region, StringRef role,
                                 TypeRange types, StringRef what) {
  auto yield = dyn_cast<YieldOp>(region.front().back());
  if (yield && yield.getValues().getTypes() == types)
    return success();
  return region.getParentOp()->emitOpError()
         << "expects " << role << " to yield " << what;
}

LogicalResult IfOp::verifyRegions() {
  for (Region *arm : getRegions())
    if (failed(expectYield(*arm, "each arm", getResultTypes(),
                           "the types of its results")))
      return failure();
  return success();
}

LogicalResult WhileOp::verifyRegions() {
  if (getInits().empty())
    return emitOpError("expects to carry at least one tensor");
  for (Region *region : getRegions())
    if (TypeRange(region->getArguments()) != getResultTypes())
      return emitOpError("expects each region to take the carried types");
  Type condition = getTensorType({}, IntegerType::get(getContext(), 1));
  return failure(failed(expectYield(getTestRegion(), "its test", condition,
                                    "a tensor<i1>")) ||
                 failed(expectYield(getBodyRegion(), "its body",
                                    getResultTypes(), "the carried types")));
}

LogicalResult ForOp::verifyRegions() {
  if (!getCounter().getValue().getSymbol())
    return emitOpError("expects a symbol to count with");
  if (getInits().empty() ||
      TypeRange(getRegion().getArguments()) != getResultTypes())
    return emitOpError("expects to carry tensors, which its region takes");
  return expectYield(getRegion(), "its body", getResultTypes(),
                     "the carried types");
}

SmallVector<Region *> ForOp::getLoopRegions() { return {&getRegion()}; }

Block::BlockArgListType ForOp::getRegionIterArgs() {
  return getRegion().getArguments();
}

LogicalResult ReadSizeOp::verify() {
  if (!getSize().getValue().getSymbol())
    return emitOpError("expects a symbol to give the value to");
  return success();
}

LogicalResult CheckOp::verify() {
  if (getLate() && !isa<func::FuncOp>((*this)->getParentOp()))
    return emitOpError("can be late only in the function's own block");
  return success();
}

static LogicalResult verifyIsInPath(Operation *op) {
  if (!op->getParentOp()->hasAttr(attr::kPathOf))
    return op->emitOpError("belongs in the block of a function with '")
           << attr::kPathOf << "'";
  return success();
}

LogicalResult DecideOp::verify() { return verifyIsInPath(*this); }

LogicalResult RaiseOp::verify() {
  if (failed(verifyIsInPath(*this)))
    return failure();
  auto decisions = (*this)->getBlock()->getOps<DecideOp>();
  if (decisions.empty() || llvm::any_of(decisions, [&](DecideOp decision) {
        return (*this)->isBeforeInBlock(decision);
      }))
    return emitOpError("must follow the last 'graft.decide' of its path");
  return success();
}

SmallVector<Region *> WhileOp::getLoopRegions() {
  return {&getTestRegion(), &getBodyRegion()};
}

Block::BlockArgListType WhileOp::getRegionIterArgs() {
  return getTestRegion().getArguments();
}

static LogicalResult removeUnusedResults(IfOp op, PatternRewriter &rewriter) {
  BitVector unused(op.getNumResults());
  for (OpResult result : op.getResults())
    unused[result.getResultNumber()] = result.use_empty();
  if (unused.none())
    return failure();
  for (Region *arm : op.getRegions()) {
    Operation *yield = arm->front().getTerminator();
    rewriter.modifyOpInPlace(yield, [&] { yield->eraseOperands(unused); });
  }
  rewriter.eraseOpResults(op, unused);
  return success();
}

LogicalResult IfOp::canonicalize(IfOp op, PatternRewriter &rewriter) {
  std::optional<bool> truth = getSplatTruth(op.getCondition());
  if (!truth) {
    // Once ops are fused, a result may be all that keeps a launch's memory.
    auto module = op->getParentOfType<ModuleOp>();
    return module && module->hasAttr(attr::kStage)
               ? failure()
               : removeUnusedResults(op, rewriter);
  }
  Block &arm = (*truth ? op.getThenRegion() : op.getElseRegion()).front();
  Operation *yield = arm.getTerminator();
  rewriter.inlineBlockBefore(&arm, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

LogicalResult WhileOp::canonicalize(WhileOp op, PatternRewriter &rewriter) {
  Block &test = op.getTestRegion().front();
  if (getSplatTruth(test.getTerminator()->getOperand(0)) != false ||
      !llvm::all_of(llvm::make_pointer_range(test), isMemoryEffectFree))
    return failure();
  rewriter.replaceOp(op, op.getInits());
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (getSplatTruth(op.getCondition()) != true)
    return failure();
  rewriter.eraseOp(op);
  return success();
}
