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

/// The least that a margin can be over all rounds of the loops around an op,
/// as far as it is linear in their counters.
static IndexExpr findLeast(IndexExpr margin, Operation *op) {
  for (auto loop = op->getParentOfType<ForOp>(); loop;
       loop = loop->getParentOfType<ForOp>()) {
    auto at = [&](const IndexExpr &round) {
      return margin.replaceSymbols([&](unsigned id) {
        return id == loop.getSymbol() ? round : IndexExpr::symbol(id);
      });
    };
    std::optional<int64_t> slope = (at(1) - at(0)).getConstant();
    if (slope && margin == at(0) + loop.getCounter().getValue() * *slope)
      margin = at(*slope < 0 ? loop.getCount().getValue() - 1 : 0);
  }
  return margin;
}

/// Whether a margin is never negative where the op runs.
static bool isProved(const IndexExpr &margin, Operation *op,
                     const SymbolRanges &ranges) {
  if (ranges.isAtMost(0, findLeast(margin, op)))
    return true;
  ArrayRef<IndexExpr::Term> terms = margin.getTerms();
  if (terms.size() != 1 || terms[0].coefficient < 0 ||
      terms[0].factors.size() != 1)
    return false;
  const IndexExpr::Atom &atom = terms[0].factors[0];
  if (atom.kind == IndexExpr::Kind::Min)
    return isProved(atom.lhs(), op, ranges) && isProved(atom.rhs(), op, ranges);
  return atom.kind == IndexExpr::Kind::Max &&
         (isProved(atom.lhs(), op, ranges) || isProved(atom.rhs(), op, ranges));
}

static bool isExpectedBefore(const IndexExpr &margin, Operation *op) {
  return llvm::any_of(op->getBlock()->getOps<ExpectOp>(), [&](ExpectOp known) {
    return known.getMargin().getValue() == margin && known->isBeforeInBlock(op);
  });
}

void graft::guardViews(func::FuncOp program) {
  auto symbols = program->getAttrOfType<ArrayAttr>(attr::kSymbols);
  if (!symbols || symbols.empty() || program->hasAttr(attr::kGuarded))
    return;
  OpBuilder builder(program);
  program->setAttr(attr::kGuarded, builder.getUnitAttr());
  SymbolRanges ranges(program);
  SmallVector<unsigned> early = getInputSymbols(program);
  SmallVector<Attribute> guards;
  if (auto known = program->getAttrOfType<ArrayAttr>(attr::kGuards))
    llvm::copy_if(known, std::back_inserter(guards), [&](Attribute each) {
      auto guard = dyn_cast<GuardAttr>(each);
      return !guard || !isProved(guard.getMargin(), program, ranges);
    });
  Shape margins;
  program.walk([&](Operation *op) {
    if (auto expect = dyn_cast<ExpectOp>(op)) {
      if (isProved(expect.getMargin().getValue(), op, ranges))
        expect.erase();
      return;
    }
    IndexExpr margin = getMargin(op, ranges);
    if (isProved(margin, op, ranges) || llvm::is_contained(margins, margin))
      return;
    std::string view = op->getName().stripDialect().str();
    SmallVector<unsigned> used = early;
    margin.collectSymbols(used);
    if (used != early) {
      builder.setInsertionPoint(op);
      if (!isExpectedBefore(margin, op))
        ExpectOp::create(builder, op->getLoc(),
                         SizeAttr::get(builder.getContext(), margin),
                         "a " + view + " reaches outside its input");
      return;
    }
    margins.push_back(margin);
    std::string where = describeLocation(op->getLoc());
    guards.push_back(
        GuardAttr::get(builder.getContext(), margin,
                       "a " + view + " stays inside its input" +
                           (where.empty() ? "" : " (" + where + ")")));
  });
  if (!guards.empty() || program->hasAttr(attr::kGuards))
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
