//===- Loops.cpp - Loop, scatter and row kernels on CUDA ------------------===//

#include "GpuEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

void graft::emitGpuLoop(GpuEmitter &b) {
  RowsAndColumns space(b.kernel);
  // A serial reduction needs all the threads that it can get.
  unsigned width =
      b.kernel.hasColumnReduction || b.kernel.accumulates
          ? 1
          : GpuEmitter::getVectorWidth(getElementTypeOrSelf(b.kernel.result),
                                       space.getColumns());
  Shape vectors{space.getRows(), space.getColumns().floorDiv(width)};
  IndexExpr count = IndexExpr::product(vectors);
  auto [block, thread] = b.launch(count.ceilDiv(kBlockThreads), kBlockThreads);
  IndexExpr number = block * kBlockThreads + thread;
  if (count == 0)
    return;
  b.when(b.isBelow(number, count), [&] {
    Shape point = b.getPoint(b.bind(b.index(number), count), vectors);
    b.emitResult(space.getIndex(point[0], point[1] * width + b.getLane(width)));
  });
}

namespace {
/// A warp takes each row, or a whole block if rows are long.
class RowEmitter {
public:
  explicit RowEmitter(GpuEmitter &b) : b(b) {}
  void emit();

private:
  Values loopRow(const IndexExpr &extent, ValueRange inits,
                 LoopBuilder::LoopBody body);
  unsigned getWidth(const IndexExpr &extent) const {
    return GpuEmitter::getVectorWidth(getElementTypeOrSelf(b.kernel.result),
                                      extent);
  }
  Value reduce(Operation *reduction, ArrayRef<IndexExpr> index);

  GpuEmitter &b;
  unsigned rowThreads = kWarpSize;
  /// This thread's number within its row.
  IndexExpr member;
};
} // namespace

/// Runs over this thread's share of a row. A short row is unrolled, so that
/// every pass over it finds the elements in registers.
Values RowEmitter::loopRow(const IndexExpr &extent, ValueRange inits,
                           LoopBuilder::LoopBody body) {
  constexpr int64_t kMaxUnrolled = 8;
  unsigned width = getWidth(extent);
  IndexExpr vectors = extent.floorDiv(width);
  auto step = [&](const IndexExpr &round, ValueRange running) {
    IndexExpr vector = round * rowThreads + member;
    Value inside = b.isBelow(vector, vectors);
    return b.when(inside, running, [&] {
      if (inside)
        vector = b.bind(b.index(vector), vectors);
      return body(vector * width + b.getLane(width), running);
    });
  };
  IndexExpr rounds = vectors.ceilDiv(rowThreads);
  int64_t count = rounds.getConstant().value_or(INT64_MAX);
  if (count > kMaxUnrolled)
    return b.loop(rounds, inits, step);
  Values running = inits;
  for (int64_t round : llvm::seq(count))
    running = step(round, running);
  return running;
}

Value RowEmitter::reduce(Operation *reduction, ArrayRef<IndexExpr> index) {
  IndexExpr extent = getReducedExtent(reduction);
  Value lanes = loopRow(extent, b.getNeutral(reduction, getWidth(extent)),
                        [&](const IndexExpr &step, ValueRange running) {
                          Value term = b.getTerm(reduction, index, step);
                          return Values{b.combine(reduction, running[0], term)};
                        })[0];
  Value total = b.combineLanes(reduction, lanes);
  for (unsigned bits = kWarpSize / 2; bits; bits /= 2)
    total = b.combine(reduction, total, b.exchange(total, bits));
  unsigned warps = rowThreads / kWarpSize;
  if (warps == 1)
    return total;

  Memory partial = b.allocateShared(total.getType(), warps);
  b.when(b.isBelow(member.mod(kWarpSize), 1),
         [&] { b.store(partial, member.floorDiv(kWarpSize), total); });
  b.barrier();
  total = b.load(partial, 0);
  for (unsigned warp : llvm::seq(1u, warps))
    total = b.combine(reduction, total, b.load(partial, warp));
  return total;
}

void RowEmitter::emit() {
  constexpr int64_t kLongRow = 1024;
  RowsAndColumns space(b.kernel);
  IndexExpr rows = space.getRows();
  for (const IndexExpr &extent : b.kernel.rowExtents)
    if (b.kernel.ranges.getHint(extent) > kLongRow)
      rowThreads = 2 * kBlockThreads;
  unsigned blockRows = std::max(kBlockThreads / rowThreads, 1u);
  auto [block, thread] =
      b.launch(rows.ceilDiv(blockRows), blockRows * rowThreads);
  member = b.bind(b.index(thread.mod(rowThreads)), rowThreads);
  IndexExpr number = block * blockRows + thread.floorDiv(rowThreads);

  b.when(b.isBelow(number, rows), [&] {
    IndexExpr row = b.bind(b.index(number), rows);
    b.beginRow([&](Operation *reduction, ArrayRef<IndexExpr> index) {
      return reduce(reduction, index);
    });
    loopRow(space.getColumns(), {}, [&](const IndexExpr &column, ValueRange) {
      b.emitResult(space.getIndex(row, column));
      return Values();
    });
  });
}

void graft::emitGpuRows(GpuEmitter &b) { RowEmitter(b).emit(); }
