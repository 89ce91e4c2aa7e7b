//===- OutlineDelegates.cpp - Move delegate regions into functions --------===//

#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

namespace graft {
#define GEN_PASS_DEF_OUTLINEDELEGATES
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static void outline(DelegateOp region, func::FuncOp caller, unsigned number,
                    SymbolTable &symbols) {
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
  for (auto [position, input] : llvm::enumerate(used)) {
    replaceAllUsesInRegionWith(
        input, body->addArgument(input.getType(), input.getLoc()),
        region.getRegion());
    auto argument = dyn_cast<BlockArgument>(input);
    if (argument && argument.getOwner() == &caller.front() &&
        caller.getArgAttr(argument.getArgNumber(), attr::kFrozen))
      function.setArgAttr(position, attr::kFrozen, builder.getUnitAttr());
  }
  function.getBody().takeBody(region.getRegion());
  region.replaceAllUsesWith(func::CallOp::create(builder, function, inputs));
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
    for (auto [number, region] : llvm::enumerate(regions))
      outline(region, region->getParentOfType<func::FuncOp>(), number, symbols);
  }
};
} // namespace
