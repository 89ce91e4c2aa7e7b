//===- Positions.cpp - Reductions that carry where their extreme is -------===//
//
// This is how torch-mlir writes argmax and argmin:
//
//   next = maximumf(element, peak)
//   at   = select(element > peak, here, at)
//
//===----------------------------------------------------------------------===//

#include "Importer.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;
using linalg::LinalgOp;

/// Which extreme `next` takes, if `test` tells that it becomes a new one.
static std::optional<BinaryKind> getExtremeKind(Operation *test,
                                                Operation *next) {
  auto floats = dyn_cast<arith::CmpFOp>(test);
  auto integers = dyn_cast<arith::CmpIOp>(test);
  auto is = [&](arith::CmpFPredicate real, arith::CmpIPredicate whole) {
    return floats ? floats.getPredicate() == real
                  : integers && integers.getPredicate() == whole &&
                        !integers.getLhs().getType().isInteger(1);
  };
  if (!std::is_permutation(test->operand_begin(), test->operand_end(),
                           next->operand_begin(), next->operand_end()))
    return std::nullopt;
  if (isa<arith::MaximumFOp, arith::MaxSIOp>(next) &&
      is(arith::CmpFPredicate::OGT, arith::CmpIPredicate::sgt))
    return BinaryKind::Max;
  if (isa<arith::MinimumFOp, arith::MinSIOp>(next) &&
      is(arith::CmpFPredicate::OLT, arith::CmpIPredicate::slt))
    return BinaryKind::Min;
  return std::nullopt;
}

std::optional<Position> importing::matchPosition(LinalgOp op, OpOperand &init) {
  auto choice =
      op.getMatchingYieldValue(&init)->get().getDefiningOp<arith::SelectOp>();
  if (!choice || op.getNumReductionLoops() != 1 ||
      !choice.getType().isSignlessInteger() || choice.getType().isInteger(1) ||
      choice.getFalseValue() != op.getMatchingBlockArgument(&init))
    return std::nullopt;
  Operation *test = choice.getCondition().getDefiningOp();
  if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(test))
    return std::nullopt;
  for (OpOperand &peak : op.getDpsInitsMutable()) {
    Operation *next = op.getMatchingYieldValue(&peak)->get().getDefiningOp();
    if (!next || test->getOperand(1) != op.getMatchingBlockArgument(&peak) ||
        op.getMatchingIndexingMap(&peak) != op.getMatchingIndexingMap(&init))
      continue;
    if (std::optional<BinaryKind> kind = getExtremeKind(test, next))
      return Position{*kind, test->getOperand(0), choice.getTrueValue(),
                      peak.get()};
  }
  return std::nullopt;
}

Value importing::importPosition(Importer &b, LinalgOp op,
                                const Position &position, Value start,
                                function_ref<Value(const Labelled &)> write) {
  Value elements = b.lift(position.element), marks = b.lift(position.mark);
  if (!elements || !marks)
    return {};
  Loops parallel, reduced;
  op.getParallelDims(parallel);
  op.getReductionDims(reduced);
  SmallVector<Loops> groups(op.getNumLoops());
  for (unsigned loop : parallel)
    groups[loop] = {loop};
  auto reduce = [&](BinaryKind kind, Value terms) {
    return Labelled{
        b.reduce(kind, b.broadcast(terms, b.extents), {int64_t{reduced[0]}}),
        parallel};
  };
  Formula all(b, elements), index(b, b.count(reduced[0]));
  auto findFirst = [&](Value holds) {
    return b.arrange(
        reduce(BinaryKind::Min, index.where(holds, b.extents[reduced[0]])),
        groups);
  };
  // Nothing compares beyond a NaN, which then stays the extreme.
  if (all.isFloat())
    all = all.where(index < findFirst(all.isNan()),
                    position.kind == BinaryKind::Max ? -kInfinity : kInfinity);
  Labelled extreme = reduce(position.kind, all);
  Value isFirst = index == findFirst(all == b.arrange(extreme, groups));
  Formula mark(
      b, write(reduce(BinaryKind::Add, Formula(b, marks).where(isFirst, 0))));
  Predicate beats =
      position.kind == BinaryKind::Max ? Predicate::Gt : Predicate::Lt;
  return mark.where(b.compare(beats, write(extreme), position.startOfExtreme),
                    start);
}
