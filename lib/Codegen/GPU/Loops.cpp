//===- Loops.cpp - Loop and scatter kernels on CUDA -----------------------===//

#include "GpuEmitter.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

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

/// The position that a tensor holds at `index`, if it is a view of an iota.
static std::optional<IndexExpr> findPosition(Value tensor, Shape index) {
  Operation *op = tensor.getDefiningOp();
  for (; isa_and_present<ViewOpInterface>(op);
       op = op->getOperand(0).getDefiningOp())
    index = getInputIndex(op, index);
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  auto cast = generic ? generic.getBody()
                            ->back()
                            .getOperand(0)
                            .getDefiningOp<arith::IndexCastOp>()
                      : nullptr;
  auto loop = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  return loop ? std::optional(index[loop.getDim()]) : std::nullopt;
}

/// Updates cannot meet if they differ along a dimension whose position is one
/// of the indices. Threads share those dimensions out, and each goes through
/// the others in order.
void graft::emit(GpuEmitter &b, schedule::GpuOrderedScatterAttr schedule) {
  auto scatter = cast<ScatterOp>(b.kernel.dominant);
  unsigned threads = schedule.getThreads();
  Shape shape = getShape(scatter.getUpdates()), any = getAnyIndex(shape);
  Shape apart(shape.size(), 1), serial = shape;
  for (Value indices : scatter.getIndices())
    if (std::optional<IndexExpr> position = findPosition(indices, any))
      if (auto dim = llvm::find(any, *position) - any.begin();
          any.begin() + dim != any.end()) {
        apart[dim] = shape[dim];
        serial[dim] = 1;
      }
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
