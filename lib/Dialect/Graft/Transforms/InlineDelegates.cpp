//===- InlineDelegates.cpp - Turn delegate calls back into regions --------===//

#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace graft {
#define GEN_PASS_DEF_INLINEDELEGATES
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static void inlineCall(func::CallOp call, func::FuncOp function) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  auto region =
      DelegateOp::create(builder, call.getResultTypes(),
                         function->getAttrOfType<StringAttr>(attr::kDelegate));
  builder.setInsertionPointToEnd(&region.getRegion().emplaceBlock());
  IRMapping mapping;
  mapping.map(function.getArguments(), call.getOperands());
  for (Operation &op : function.front().without_terminator())
    builder.clone(op, mapping);
  YieldOp::create(
      builder,
      llvm::map_to_vector(function.front().back().getOperands(),
                          [&](Value value) { return mapping.lookup(value); }));
  for (Operation *user : llvm::make_early_inc_range(call->getUsers()))
    if (isa<BindSizesOp>(user))
      user->erase();
  call.replaceAllUsesWith(region);
  call.erase();
}

namespace {
struct InlineDelegates : graft::impl::InlineDelegatesBase<InlineDelegates> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SetVector<Operation *> inlined;
    getOperation().walk([&](func::CallOp call) {
      auto function = symbols.lookup<func::FuncOp>(call.getCallee());
      auto caller = call->getParentOfType<func::FuncOp>();
      if (!function || !function->hasAttr(attr::kDelegate) ||
          !function.getBody().hasOneBlock() || !caller || !isProgram(caller))
        return;
      inlineCall(call, function);
      inlined.insert(function);
    });
    SymbolTableCollection tables;
    SymbolUserMap users(tables, getOperation());
    for (Operation *function : inlined)
      if (users.useEmpty(function))
        function->erase();
  }
};
} // namespace
