//===- Ordering.cpp - Scans and sorts on the CPU --------------------------===//

#include "../CpuEmitter.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

/// Lanes run side by side along the last dimension, unless that is the scanned
/// one. A running f32 is kept as f64, as PyTorch keeps it.
IndexExpr graft::emit(CpuEmitter &b, schedule::CpuScanAttr schedule) {
  auto op = cast<ScanOp>(b.kernel.dominant);
  Shape space = getShape(op.getType());
  IndexExpr length = std::exchange(space[op.getDim()], 1);
  IndexExpr columns = std::exchange(space.back(), 1);
  Type stored = op.getType().getElementType(), element = getComputeType(stored);
  Type running = element.isF32() ? b.getF64Type() : element;
  unsigned width = columns == 1 ? 1 : schedule.getWidth();
  return b.forEachTask(space, [&](Shape index) {
    b.forEachVector(columns, width, [&](const IndexExpr &column) {
      Value neutral = arith::ConstantOp::create(
          b, getNeutralElement(op.getKind(), running));
      b.loop(length, b.splat(neutral, width),
             [&](const IndexExpr &step, ValueRange total) {
               index.back() = column;
               index[op.getDim()] = step;
               Value term = b.splat(b.read(op.getInput(), index), width);
               if (running != element)
                 term = b.convert<arith::ExtFOp>(term, running);
               Value next = buildBinary(b, op.getKind(), total[0], term);
               Value result = running == element
                                  ? next
                                  : b.convert<arith::TruncFOp>(next, element);
               b.storeResult(index, stored == element
                                        ? result
                                        : b.roundTo(result, stored));
               return Values{next};
             });
    });
  });
}

namespace {
/// The result's row serves as a heap of the best positions so far, with the
/// worst of them on top. So a top-k takes no other memory, and little time.
class HeapSorter {
public:
  HeapSorter(CpuEmitter &b, Shape row)
      : b(b), op(cast<ArgsortOp>(b.kernel.dominant)), row(std::move(row)),
        count(getShape(op.getType()).back()) {}
  void emit();

private:
  Shape at(Value place) {
    Shape index = row;
    index.push_back(b.bind(place, count));
    return index;
  }
  void sink(Value position, Value place, Value size);

  CpuEmitter &b;
  ArgsortOp op;
  Shape row;
  IndexExpr count;
};
} // namespace

/// Puts a position at or below `place`, in a heap of `size`.
void HeapSorter::sink(Value position, Value place, Value size) {
  auto getChild = [&](Value parent) {
    return b.index(b.bind(parent, count) * 2 + 1);
  };
  auto test = [&](ValueRange state) {
    return b.both(state[1],
                  buildCompare(b, Predicate::Lt, getChild(state[0]), size));
  };
  auto descend = [&](ValueRange state) {
    Value left = getChild(state[0]);
    Value right = b.index(
        IndexExpr::min(b.bind(left, count) + 1, b.bind(size, count + 1) - 1));
    Value first = b.loadResult(at(left)), second = b.loadResult(at(right));
    Value takesRight = b.precedes(op, row, first, second);
    Value worse = b.apply<arith::SelectOp>({takesRight, second, first});
    Value child = b.apply<arith::SelectOp>({takesRight, right, left});
    Value moves = b.precedes(op, row, position, worse);
    b.when(moves, [&] { b.storeResult(at(state[0]), worse); });
    return Values{b.apply<arith::SelectOp>({moves, child, state[0]}), moves};
  };
  place = b.loopWhile({place, b.constant(b.getI1Type(), 1)}, test, descend)[0];
  b.storeResult(at(place), position);
}

void HeapSorter::emit() {
  IndexExpr length = getShape(op.getInput()).back();
  Value top = b.index(0), size = b.index(count);
  b.forEach(count, [&](const IndexExpr &step) {
    Value place = b.index(count - 1 - step);
    sink(place, place, size);
  });
  b.loop(count, length, length, {}, [&](const IndexExpr &later, ValueRange) {
    Value position = b.index(later);
    b.when(b.precedes(op, row, position, b.loadResult(at(top))),
           [&] { sink(position, top, size); });
    return Values();
  });
  b.forEach(count, [&](const IndexExpr &step) {
    Value end = b.index(count - 1 - step), last = b.loadResult(at(end));
    b.storeResult(at(end), b.loadResult(at(top)));
    sink(last, top, end);
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuSortAttr) {
  Shape rows = getShape(b.kernel.results[0]);
  if (rows.pop_back_val() == 0)
    return 0;
  return b.forEachTask(
      rows, [&](Shape row) { HeapSorter(b, std::move(row)).emit(); });
}
