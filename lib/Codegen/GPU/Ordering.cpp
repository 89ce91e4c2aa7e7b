//===- Ordering.cpp - Scans and sorts on CUDA -----------------------------===//

#include "Selection.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

void graft::emit(GpuEmitter &b, schedule::GpuScanAttr schedule) {
  auto op = cast<ScanOp>(b.kernel.dominant);
  Shape space = getShape(op.getType());
  IndexExpr length = std::exchange(space[op.getDim()], 1);
  unsigned members = schedule.getTeam(), threads = schedule.getThreads();
  IndexExpr lines = IndexExpr::product(space);
  IndexExpr block = b.launch((lines * members).ceilDiv(threads), threads);
  IndexExpr line = block * (threads / members) + b.thread.floorDiv(members);
  IndexExpr member = b.thread.mod(members);
  if (lines == 0)
    return;
  Type stored = op.getType().getElementType(), element = getComputeType(stored);
  Value neutral =
      arith::ConstantOp::create(b, getNeutralElement(op.getKind(), element));
  auto combine = [&](Value lhs, Value rhs) {
    return buildBinary(b, op.getKind(), lhs, rhs);
  };
  b.when(b.isBelow(line, lines), [&] {
    Shape index = b.getPoint(b.bind(b.index(line), lines), space);
    b.loop(length.ceilDiv(members), neutral,
           [&](const IndexExpr &round, ValueRange before) {
             IndexExpr step = round * members + member;
             Value inside = b.isBelow(step, length);
             index[op.getDim()] = b.bind(b.index(step), length);
             Value own = b.when(inside, neutral, [&] {
               return Values{b.read(op.getInput(), index)};
             })[0];
             // After each exchange, a lane knows the total of twice as many
             // lanes.
             Value total = own;
             for (unsigned bit = 1; bit < members; bit *= 2) {
               Value other = b.exchange(total, bit);
               Value isFirst = b.isBelow(member.mod(int64_t{2} * bit), bit);
               own = b.apply<arith::SelectOp>(
                   {isFirst, own, combine(other, own)});
               total = combine(total, other);
             }
             own = combine(before[0], own);
             b.when(inside, [&] {
               b.storeResult(index,
                             stored == element ? own : b.roundTo(own, stored));
             });
             return Values{combine(before[0], total)};
           });
  });
}

/// A block sorts the positions of each row where they are stored, with a
/// bitonic network. Its comparators all point one way, so any length will do. A
/// partial sort first selects its positions.
void graft::emit(GpuEmitter &b, schedule::GpuSortAttr schedule) {
  auto op = cast<ArgsortOp>(b.kernel.dominant);
  Shape rows = getShape(op.getType());
  IndexExpr length = rows.pop_back_val();
  IndexExpr block = b.launch(IndexExpr::product(rows), schedule.getThreads());
  if (IndexExpr::product(rows) * length == 0)
    return;
  Shape row = b.getPoint(block, rows);
  auto at = [&](Value place) {
    Shape index = row;
    index.push_back(b.bind(place, length));
    return index;
  };
  auto forEachPlace = [&](function_ref<void(Value)> body) {
    b.forEachPoint(length,
                   [&](const Shape &place) { body(b.index(place[0])); });
    b.barrier();
  };
  auto isLess = [&](Value lhs, Value rhs) {
    return buildCompare(b, Predicate::Lt, lhs, rhs);
  };
  if (getShape(op.getInput()).back() != length)
    selectFirst(b, row);
  else
    forEachPlace([&](Value place) {
      b.storeResult(at(place), b.resize(place, b.getI64Type()));
    });

  // Runs of `run` are merged in pairs, by exchanges over `stride` places.
  Value one = b.index(1), end = b.index(length);
  auto step = [&](ValueRange state) {
    Value run = state[0], stride = state[1],
          twice = b.apply<arith::AddIOp>({run, run});
    Value bits = b.apply<arith::SelectOp>(
        {isLess(stride, run), stride, b.apply<arith::SubIOp>({twice, one})});
    forEachPlace([&](Value place) {
      Value partner = b.apply<arith::XOrIOp>({place, bits});
      b.when(b.both(isLess(place, partner), isLess(partner, end)), [&] {
        Value first = b.loadResult(at(place)),
              second = b.loadResult(at(partner));
        b.when(b.precedes(op, row, second, first), [&] {
          b.storeResult(at(place), second);
          b.storeResult(at(partner), first);
        });
      });
    });
    Value goesOn = isLess(one, stride),
          half = b.apply<arith::ShRUIOp>({stride, one});
    return Values{b.apply<arith::SelectOp>({goesOn, run, twice}),
                  b.apply<arith::SelectOp>({goesOn, half, twice})};
  };
  b.loopWhile(
      {one, one}, [&](ValueRange state) { return isLess(state[0], end); },
      step);
}
