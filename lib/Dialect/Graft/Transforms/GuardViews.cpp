//===- GuardViews.cpp - Check at the call what verifiers cannot prove -----===//

#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_GUARDVIEWS
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// An expression that is negative if the view would read outside its input.
static IndexExpr getMargin(Operation *op, const SymbolRanges &ranges) {
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return IndexExpr::product(getShape(reshape.getInput())) -
           IndexExpr::product(getShape(reshape.getType()));
  if (auto sort = dyn_cast<ArgsortOp>(op))
    return getShape(sort.getInput()).back() - getShape(sort.getType()).back();
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice)
    return 0;
  int64_t step = slice.getStepAttr().getInt();
  IndexExpr count = getShape(slice.getType())[slice.getDim()];
  IndexExpr first = slice.getStart().getValue(),
            last = first + (count - 1) * step;
  if (step < 0)
    std::swap(first, last);
  IndexExpr room = getShape(slice.getInput())[slice.getDim()] - 1 - last;
  IndexExpr margin =
      ranges.isAtMost(0, first) ? room : IndexExpr::min(first, room);
  return IndexExpr::max(margin, count * -1);
}

void graft::guardViews(func::FuncOp program) {
  auto symbols = program->getAttrOfType<ArrayAttr>(attr::kSymbols);
  if (!symbols || symbols.empty() || program->hasAttr(attr::kGuarded))
    return;
  Builder builder(program);
  program->setAttr(attr::kGuarded, builder.getUnitAttr());
  SymbolRanges ranges(program);
  SmallVector<unsigned> early = getInputSymbols(program);
  SmallVector<Attribute> guards;
  if (auto known = program->getAttrOfType<ArrayAttr>(attr::kGuards))
    llvm::append_range(guards, known);
  Shape margins;
  program.walk([&](Operation *op) {
    IndexExpr margin = getMargin(op, ranges);
    SmallVector<unsigned> used = early;
    margin.collectSymbols(used);
    // A size that depends on data is PyTorch's own, and not known at the call.
    if (ranges.isAtMost(0, margin) || used != early ||
        llvm::is_contained(margins, margin))
      return;
    margins.push_back(margin);
    std::string where = describeLocation(op->getLoc());
    guards.push_back(GuardAttr::get(builder.getContext(), margin,
                                    ("a " + op->getName().stripDialect() +
                                     " stays inside its input" +
                                     (where.empty() ? "" : " (" + where + ")"))
                                        .str()));
  });
  if (!margins.empty())
    program->setAttr(attr::kGuards, builder.getArrayAttr(guards));
}

namespace {
struct GuardViews : graft::impl::GuardViewsBase<GuardViews> {
  void runOnOperation() override {
    if (isProgram(getOperation()))
      guardViews(getOperation());
  }
};
} // namespace
