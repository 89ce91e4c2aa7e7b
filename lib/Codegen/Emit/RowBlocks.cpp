//===- RowBlocks.cpp - Shares out the rows of a grouped product -----------===//

#include "graft/Codegen/Emit/RowBlocks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

IndexExpr graft::countRowBlocks(GroupedMatmulOp op, int64_t size) {
  IndexExpr rows = getShape(op.getLhs())[0], groups = getShape(op.getEnds())[0];
  return IndexExpr::min(rows, (rows + groups * (size - 1)).floorDiv(size));
}

RowBlock graft::findRowBlock(ElementEmitter &b, GroupedMatmulOp op,
                             int64_t size, const IndexExpr &number) {
  using namespace arith;
  IndexExpr rows = getShape(op.getLhs())[0], groups = getShape(op.getEnds())[0];
  Value zero = b.index(0), all = b.index(rows), block = b.index(size);
  // The state is the group's start, the blocks still to pass, and what is
  // found.
  auto visit = [&](const IndexExpr &group, ValueRange state) {
    Value end = b.apply<MinSIOp>(
        {b.read(op.getEnds(), group), b.index(rows, b.getI64Type())});
    end = b.resize(b.apply<MaxSIOp>({end, b.constant(b.getI64Type(), 0)}),
                   all.getType());
    Value isLast = CmpIOp::create(b, CmpIPredicate::eq, b.index(group),
                                  b.index(groups - 1));
    end = b.apply<arith::SelectOp>(
        {isLast, all, b.apply<MaxSIOp>({end, state[0]})});
    Value blocks = b.apply<DivUIOp>(
        {b.apply<AddIOp>({b.apply<SubIOp>({end, state[0]}), b.index(size - 1)}),
         block});
    Value isHere = CmpIOp::create(b, CmpIPredicate::ult, state[1], blocks);
    Value first =
        b.apply<AddIOp>({state[0], b.apply<MulIOp>({state[1], block})});
    Values next{end, b.apply<SubIOp>({state[1], blocks})};
    Values here{b.index(group), first,
                b.apply<MinSIOp>({b.apply<SubIOp>({end, first}), block})};
    for (auto [now, before] : llvm::zip_equal(here, state.drop_front(2)))
      next.push_back(b.apply<arith::SelectOp>({isHere, now, before}));
    return next;
  };
  Values found =
      b.loop(groups, {zero, b.index(number), zero, zero, zero}, visit);
  return {b.bind(found[2], groups), b.bind(found[3], rows),
          b.bind(found[4], size + 1)};
}

Shape graft::getProductShape(const Kernel &kernel) {
  Shape shape = getShape(kernel.dominant->getResult(0));
  auto op = dyn_cast<GroupedMatmulOp>(kernel.dominant);
  if (!op)
    return shape;
  int64_t rows = std::max<int64_t>(kernel.ranges.getHint(shape[0]), 1);
  int64_t groups = std::min(rows, op.getEnds().getType().getDimSize(0));
  return {groups, llvm::divideCeilSigned(rows, groups), shape[1]};
}
