//===- Loops.cpp - Loop and scatter kernels on CUDA -----------------------===//

#include "GpuEmitter.h"
#include "graft/Conversion/ScalarMath.h"

using namespace mlir;
using namespace graft;

/// All of the result is one row, whose length need not be a multiple of a
/// vector's. The last thread checks, and takes what is left one by one.
static void emitRaggedRow(GpuEmitter &b, const RowsAndColumns &space,
                          unsigned width) {
  IndexExpr length = space.getColumns(), whole = length.floorDiv(width);
  IndexExpr block = b.launch((whole + 1).ceilDiv(kBlockThreads), kBlockThreads);
  IndexExpr number = block * kBlockThreads + b.thread;
  b.when(b.isBelow(number, whole), [&] {
    IndexExpr vector = b.bind(b.index(number), whole);
    b.emitResult(space.getIndex(0, vector * width + b.getLane(width)));
  });
  b.when(buildCompare(b, Predicate::Eq, b.index(number), b.index(whole)), [&] {
    b.loop(whole * width, length, length, {},
           [&](const IndexExpr &position, ValueRange) {
             b.emitResult(space.getIndex(0, position));
             return LoopBuilder::Values();
           });
  });
}

void graft::emitGpuLoop(GpuEmitter &b) {
  if (emitGpuColumns(b) || emitGpuTranspose(b))
    return;
  RowsAndColumns space(b.kernel);
  unsigned width =
      b.kernel.accumulates ? 1 : b.getVectorWidth(space.getColumns());
  // A short row is better spread over more threads.
  constexpr int64_t kLongRow = 4096;
  if (unsigned widest = b.getVectorWidth(kVectorBytes);
      width < widest && !b.kernel.dominant && space.getRows() == 1 &&
      b.getHint(space.getColumns()) >= kLongRow)
    return emitRaggedRow(b, space, widest);
  Shape vectors{space.getRows(), space.getColumns().floorDiv(width)};
  IndexExpr count = IndexExpr::product(vectors);
  IndexExpr block = b.launch(count.ceilDiv(kBlockThreads), kBlockThreads);
  IndexExpr number = block * kBlockThreads + b.thread;
  if (count == 0)
    return;
  b.when(b.isBelow(number, count), [&] {
    Shape point = b.getPoint(b.bind(b.index(number), count), vectors);
    b.emitResult(space.getIndex(point[0], point[1] * width + b.getLane(width)));
  });
}
