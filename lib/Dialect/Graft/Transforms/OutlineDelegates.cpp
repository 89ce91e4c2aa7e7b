//===- OutlineDelegates.cpp - Move delegate regions into functions --------===//

#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/Transforms/LateSizes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

namespace graft {
#define GEN_PASS_DEF_OUTLINEDELEGATES
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A buffer stays in the memory that all entry points share, so each of them
/// decides for itself.
static void assignOwnership(func::CallOp call, StringRef delegate) {
  SmallVector<Attribute> owns, updates;
  for (Value operand : call.getOperands()) {
    if (checkUpdate(call, delegate, operand).empty())
      updates.push_back(getInputPath(operand));
    else if (!isFrozenArgument(operand))
      continue;
    owns.push_back(getInputPath(operand));
  }
  Builder builder(call);
  if (!owns.empty())
    call->setAttr(attr::kOwns, builder.getArrayAttr(owns));
  if (!updates.empty())
    call->setAttr(attr::kUpdates, builder.getArrayAttr(updates));
}

static void markBinders(Block &block) {
  LateSizes sizes(block);
  for (Value binder : sizes.getBinders()) {
    if (!binder.getDefiningOp<DelegateOp>() ||
        llvm::any_of(binder.getUsers(), llvm::IsaPred<BindSizesOp>))
      continue;
    OpBuilder builder(binder.getDefiningOp()->getNextNode());
    BindSizesOp::create(builder, binder.getLoc(), binder);
  }
}

static void outline(DelegateOp region, unsigned number, SymbolTable &symbols) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(region.getRegion(), used);
  ValueRange inputs = used.getArrayRef();

  ImplicitLocOpBuilder builder(region.getLoc(), region);
  auto function = func::FuncOp::create(
      region.getLoc(), (region.getDelegate() + "_" + Twine(number)).str(),
      builder.getFunctionType(inputs.getTypes(), region.getResultTypes()));
  function.setPrivate();
  function->setAttr(attr::kDelegate, region.getDelegateAttr());
  symbols.insert(function);

  Block *body = region.getBody();
  for (Value input : used)
    replaceAllUsesInRegionWith(
        input, body->addArgument(input.getType(), input.getLoc()),
        region.getRegion());
  function.getBody().takeBody(region.getRegion());
  auto call = func::CallOp::create(builder, function, inputs);
  region.replaceAllUsesWith(call);
  assignOwnership(call, region.getDelegate());
  region.erase();

  Operation *yield = body->getTerminator();
  builder.setInsertionPoint(yield);
  func::ReturnOp::create(builder, yield->getOperands());
  yield->erase();
}

namespace {
struct OutlineDelegates : graft::impl::OutlineDelegatesBase<OutlineDelegates> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SmallVector<DelegateOp> regions;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      function.walk([&](DelegateOp region) { regions.push_back(region); });
    for (func::FuncOp program : getPrograms(getOperation()))
      for (Block *block : getHostBlocks(program))
        markBinders(*block);
    for (auto [number, region] : llvm::enumerate(regions))
      outline(region, number, symbols);
  }
};
} // namespace
