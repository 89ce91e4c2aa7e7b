//===- LateSizes.cpp - The ops that bind sizes from data ------------------===//

#include "graft/Dialect/Graft/Transforms/LateSizes.h"

using namespace mlir;
using namespace graft;

LateSizes::LateSizes(Block &block) {
  auto program = block.getParent()->getParentOfType<func::FuncOp>();
  auto symbols =
      program ? program->getAttrOfType<ArrayAttr>(attr::kSymbols) : ArrayAttr();
  if (!symbols)
    return;
  SmallVector<unsigned> known = getInputSymbols(program);
  if (known.size() == symbols.size())
    return;
  for (Operation &op : block) {
    bool mayBind = isa<AtenOp, DelegateOp, func::CallOp>(op);
    for (Value result : op.getResults()) {
      SmallVector<unsigned> mentioned;
      collectSymbols(result.getType(), mentioned);
      for (unsigned symbol : mentioned)
        if (mayBind && !llvm::is_contained(known, symbol))
          binders.try_emplace(symbol, result);
    }
    collectSymbols(&op, known);
  }
}

bool LateSizes::isBinder(Operation *op) const {
  return llvm::any_of(llvm::make_second_range(binders), [&](Value binder) {
    return binder.getDefiningOp() == op;
  });
}

SmallVector<Value> LateSizes::getBinders(Operation *op) const {
  SmallVector<unsigned> mentioned;
  if (!binders.empty())
    collectSymbols(op, mentioned);
  SmallVector<Value> found;
  for (unsigned symbol : mentioned)
    if (Value binder = binders.lookup(symbol);
        binder && binder.getDefiningOp() != op)
      found.push_back(binder);
  return found;
}
