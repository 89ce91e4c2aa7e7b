//===- Scan.cpp - Scans on the CPU ----------------------------------------===//

#include "../CpuEmitter.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
/// A running sum or product of f32 is kept as f64, as PyTorch keeps it.
class Scanner {
public:
  explicit Scanner(CpuEmitter &b)
      : b(b), op(cast<ScanOp>(b.kernel.dominant)),
        length(getShape(op.getType())[op.getDim()]),
        stored(op.getType().getElementType()), element(getComputeType(stored)),
        running(element.isF32() && rounds() ? b.getF64Type() : element) {}

  /// Scans the lines that pass through the lanes of `index` side by side.
  void scanLines(Shape index, unsigned width);
  /// Scans one row, `width` of its elements at a time.
  void scanRow(Shape index, unsigned width);

private:
  bool rounds() {
    return op.getKind() == BinaryKind::Add || op.getKind() == BinaryKind::Mul;
  }
  Value getNeutral(unsigned width) {
    return b.splat(
        arith::ConstantOp::create(b, getNeutralElement(op.getKind(), running)),
        width);
  }
  Value combine(Value lhs, Value rhs) {
    return buildBinary(b, op.getKind(), lhs, rhs);
  }
  Value read(const Shape &index, unsigned width);
  void store(const Shape &index, Value total);
  Value scanLanes(Value lanes);

  CpuEmitter &b;
  ScanOp op;
  IndexExpr length;
  Type stored, element, running;
};
} // namespace

Value Scanner::read(const Shape &index, unsigned width) {
  Value term = b.splat(b.read(op.getInput(), index), width);
  return running == element ? term : b.convert<arith::ExtFOp>(term, running);
}

void Scanner::store(const Shape &index, Value total) {
  if (running != element)
    total = b.convert<arith::TruncFOp>(total, element);
  b.storeResult(index, stored == element ? total : b.roundTo(total, stored));
}

void Scanner::scanLines(Shape index, unsigned width) {
  b.loop(length, getNeutral(width),
         [&](const IndexExpr &step, ValueRange before) {
           index[op.getDim()] = step;
           Value total = combine(before[0], read(index, width));
           store(index, total);
           return Values{total};
         });
}

/// Runs that are scanned already are joined in pairs, of which the second takes
/// in the last lane of the first.
Value Scanner::scanLanes(Value lanes) {
  int64_t width = getLaneCount(lanes);
  for (int64_t run = 1; run < width; run *= 2) {
    SmallVector<int64_t> ends, kept;
    for (int64_t lane : llvm::seq(width)) {
      ends.push_back((lane & -2 * run) + run - 1);
      kept.push_back(lane & run ? lane + width : lane);
    }
    Value joined =
        combine(vector::ShuffleOp::create(b, lanes, lanes, ends), lanes);
    lanes = vector::ShuffleOp::create(b, lanes, joined, kept);
  }
  return lanes;
}

/// Only one operation for each vector waits for the vector before.
void Scanner::scanRow(Shape index, unsigned width) {
  SmallVector<int64_t> lastLane(width, width - 1);
  b.loopVectors(length, width, getNeutral(width),
                [&](const IndexExpr &step, ValueRange before) {
                  index.back() = step;
                  Value own = scanLanes(read(index, width));
                  store(index, combine(before[0], own));
                  Value all = vector::ShuffleOp::create(b, own, own, lastLane);
                  return Values{combine(before[0], all)};
                });
}

/// The lanes run along the last dimension, whichever is scanned.
IndexExpr graft::emit(CpuEmitter &b, schedule::CpuScanAttr schedule) {
  // Neighbouring tasks then share few cache lines.
  constexpr int64_t kTaskColumns = 64;
  auto op = cast<ScanOp>(b.kernel.dominant);
  Shape space = getShape(op.getType());
  IndexExpr columns = space.back();
  int64_t width = schedule.getWidth();
  while (width > 1 && b.kernel.ranges.isAtMost(columns, width / 2))
    width /= 2;
  space[op.getDim()] = 1;
  Scanner scanner(b);
  if (op.getDim() + 1 == space.size())
    return b.forEachTask(space, [&](const Shape &index) {
      width == 1 ? scanner.scanLines(index, 1) : scanner.scanRow(index, width);
    });

  int64_t block = std::max(width, kTaskColumns);
  space.back() = columns.ceilDiv(block);
  return b.forEachTask(space, [&](Shape index) {
    IndexExpr task = index.back();
    b.forEachVector(b.getBlockSize(task, block, columns), width,
                    [&](const IndexExpr &column) {
                      index.back() = task * block + column;
                      scanner.scanLines(index, width);
                    });
  });
}
