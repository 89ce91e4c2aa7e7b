//===- Loops.cpp - Loop and scatter kernels on CUDA -----------------------===//

#include "GpuEmitter.h"
#include "graft/Conversion/ScalarMath.h"

using namespace mlir;
using namespace graft;

/// All of the result is one row, whose length need not be a multiple of a
/// vector's. The last thread checks, and takes what is left one by one.
static void emitRaggedRow(GpuEmitter &b, const RowsAndColumns &space,
                          unsigned threads, unsigned width) {
  IndexExpr length = space.getColumns(), whole = length.floorDiv(width);
  IndexExpr block = b.launch((whole + 1).ceilDiv(threads), threads);
  IndexExpr number = block * threads + b.thread;
  b.when(b.isBelow(number, whole), [&] {
    IndexExpr vector = b.bind(b.index(number), whole);
    b.emitResults(space.getIndex(0, vector * width + b.getLane(width)));
  });
  b.when(buildCompare(b, Predicate::Eq, b.index(number), b.index(whole)), [&] {
    b.loop(whole * width, length, length, {},
           [&](const IndexExpr &position, ValueRange) {
             b.emitResults(space.getIndex(0, position));
             return LoopBuilder::Values();
           });
  });
}

/// Threads share the separate dimensions out, and each goes through the others
/// in order.
void graft::emit(GpuEmitter &b, schedule::GpuOrderedScatterAttr schedule) {
  auto scatter = cast<ScatterOp>(b.kernel.dominant);
  unsigned threads = schedule.getThreads();
  Shape shape = getShape(scatter.getUpdates());
  Shape apart(shape.size(), 1), serial = shape;
  BitVector separate = findSeparateDims(scatter);
  for (unsigned dim : separate.set_bits())
    std::swap(apart[dim], serial[dim]);
  IndexExpr count = IndexExpr::product(apart);
  IndexExpr block = b.launch(count.ceilDiv(threads), threads);
  IndexExpr number = block * threads + b.thread;
  if (IndexExpr::product(shape) == 0)
    return;
  b.when(b.isBelow(number, count), [&] {
    Shape own = b.getPoint(b.bind(b.index(number), count), apart);
    b.forEach(IndexExpr::product(serial), [&](const IndexExpr &step) {
      Shape index = b.getPoint(step, serial);
      for (auto [position, size, mine] : llvm::zip(index, apart, own))
        if (size != 1)
          position = mine;
      b.emitResults(index);
    });
  });
}

void graft::emit(GpuEmitter &b, schedule::GpuLoopAttr schedule) {
  RowsAndColumns space(b.kernel);
  unsigned threads = schedule.getThreads(), width = schedule.getWidth();
  if (!space.getColumns().isMultipleOf(width))
    return emitRaggedRow(b, space, threads, width);
  Shape vectors{space.getRows(), space.getColumns().floorDiv(width)};
  IndexExpr count = IndexExpr::product(vectors);
  IndexExpr block = b.launch(count.ceilDiv(threads), threads);
  IndexExpr number = block * threads + b.thread;
  if (count == 0)
    return;
  b.when(b.isBelow(number, count), [&] {
    Shape point = b.getPoint(b.bind(b.index(number), count), vectors);
    b.emitResults(
        space.getIndex(point[0], point[1] * width + b.getLane(width)));
  });
}
