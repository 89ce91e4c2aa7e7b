//===- Matmul.cpp - Tiled matrix products in shared memory ----------------===//
//
// A block computes one tile of the result, from stages of both operands that
// pass through shared memory. A small product would leave most of the GPU idle,
// so there slices of a block's warps split each stage between them, and several
// blocks may divide the stages. A block's sums meet in shared memory, from
// where the epilogue reads whole rows.
//
//===----------------------------------------------------------------------===//

#include "Meeting.h"
#include "WarpProduct.h"
#include "graft/Codegen/Emit/RowBlocks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;
using schedule::GpuMatmulAttr;
using Values = LoopBuilder::Values;

/// Moves the sums of a block of the depth into the totals that follow them.
static Values closeBlock(GpuEmitter &b, ValueRange sums) {
  size_t count = sums.size() / 2;
  Values next(count, b.constant(sums[0].getType(), 0));
  for (auto [sum, total] : llvm::zip(sums, sums.drop_front(count)))
    next.push_back(b.apply<arith::AddFOp>({total, sum}));
  return next;
}

namespace {
/// Where a block's tile lies.
struct TilePlace {
  /// Its first element in the result, and the row that it must stop short of.
  Shape corner;
  IndexExpr end;
  Shape leftBatch, rightBatch;
};
} // namespace

/// Adds up the slices and the parts, and passes each vector of the tile to the
/// epilogue.
static void finish(GpuEmitter &b, GpuMatmulAttr schedule, Meeting &meeting,
                   const WarpProduct &product, const Shape &warp,
                   const TilePlace &place, ValueRange sums) {
  int64_t pitch = schedule.getColumns() + 8,
          sliceSize = schedule.getRows() * pitch;
  b.releaseShared();
  Memory partial =
      b.allocateShared(sums[0].getType(), schedule.getSplitK() * sliceSize);
  product.store(partial,
                warp[0] * sliceSize + warp[1] * schedule.getWarpRows() * pitch +
                    warp[2] * schedule.getWarpColumns(),
                pitch, sums);
  b.barrier();

  Shape shape = getShape(b.kernel.dominant->getResult(0));
  IndexExpr rows = shape.end()[-2], columns = shape.back();
  unsigned width = getVectorWidth(partial.element, columns);
  while (width > 1 && schedule.getRows() * schedule.getColumns() <
                          int64_t{width} * b.launchShape.threads)
    width /= 2;
  IndexExpr vectors = columns.floorDiv(width), lane = b.getLane(width);
  // Passes each vector's place in the result and in the tile, and this
  // block's sum.
  auto forEachVector = [&](auto body) {
    b.forEachPoint(
        {schedule.getRows(), schedule.getColumns() / width},
        [&](const Shape &point) {
          Shape index = place.corner;
          IndexExpr &row = index.end()[-2], &column = index.back();
          row = row + point[0];
          column = column.floorDiv(width) + point[1];
          b.when(b.both(b.isBelow(row, place.end), b.isBelow(column, vectors)),
                 [&] {
                   IndexExpr along = point[1] * width + lane;
                   IndexExpr offset = point[0] * pitch + along;
                   Value sum = b.load(partial, offset);
                   for (int64_t other :
                        llvm::seq<int64_t>(1, schedule.getSplitK()))
                     sum = b.apply<arith::AddFOp>(
                         {sum, b.load(partial, offset + other * sliceSize)});
                   row = b.bind(b.index(row), rows);
                   column = b.bind(b.index(column), vectors) * width + lane;
                   body(index, point[0] * schedule.getColumns() + along, sum);
                 });
        });
  };
  if (meeting.most == 1)
    return forEachVector([&](const Shape &index, const IndexExpr &, Value sum) {
      b.emitEpilogue(index, sum);
    });

  Memory parts = meeting.reserve(partial.element,
                                 schedule.getRows() * schedule.getColumns());
  Value isLast = meeting.arrive(meeting.parts, [&] {
    forEachVector([&](const Shape &, const IndexExpr &offset, Value sum) {
      b.store(parts, meeting.getOffset(meeting.part) + offset, sum);
    });
  });
  b.when(isLast, [&] {
    forEachVector([&](const Shape &index, const IndexExpr &offset, Value sum) {
      auto add = [&](const IndexExpr &part, ValueRange before) {
        return Values{b.apply<arith::AddFOp>(
            {before[0], b.load(parts, meeting.getOffset(part) + offset)})};
      };
      b.emitEpilogue(index, b.when(b.isBelow(1, meeting.parts), sum, [&] {
        return b.loop(meeting.parts, b.constant(partial.element, 0, width),
                      add);
      })[0]);
    });
  });
}

static Shape getWarps(GpuMatmulAttr schedule) {
  return {schedule.getSplitK(), schedule.getRows() / schedule.getWarpRows(),
          schedule.getColumns() / schedule.getWarpColumns()};
}

static void multiplyTile(GpuEmitter &b, GpuMatmulAttr schedule,
                         Meeting &meeting, const TilePlace &place) {
  Value lhs = b.kernel.dominant->getOperand(0);
  Value rhs = b.kernel.dominant->getOperand(1);
  Arithmetic arithmetic(b.kernel, schedule.getTensorCores());
  int64_t steps = schedule.getDepth(),
          sliceSteps = steps / schedule.getSplitK();
  auto [leftShape, rightShape] = getOperandTiles(b.kernel, schedule.getRows(),
                                                 schedule.getColumns(), steps);

  Shape warp = b.getPoint(b.thread.floorDiv(kWarpSize), getWarps(schedule));

  IndexExpr stages = getReducedExtent(b.kernel.dominant).ceilDiv(steps);
  int64_t slots = schedule.getStages();
  Tile left(b, arithmetic, lhs, leftShape, slots);
  Tile right(b, arithmetic, rhs, rightShape, slots);
  auto product =
      WarpProduct::create(b, arithmetic, leftShape, rightShape,
                          schedule.getWarpRows(), schedule.getWarpColumns());
  size_t count = product->ownRows * product->ownColumns;
  // Tensor cores lack the registers for a second set of sums.
  bool hasBlocks =
      !arithmetic.usesTensorCores && arithmetic.element.isF32() &&
      !b.kernel.ranges.isAtMost(stages * sliceSteps, kMaxUnblockedDepth);
  Values sums(hasBlocks ? 2 * count : count, b.constant(arithmetic.element, 0));
  auto getEdge = [&](const IndexExpr &part) {
    return b.bind(b.index((part * stages).floorDiv(meeting.parts)), stages + 1);
  };
  IndexExpr skipped, own = stages;
  if (meeting.most > 1) {
    skipped = getEdge(meeting.part);
    own = b.bind(b.index(getEdge(meeting.part + 1) - skipped), stages + 1);
  }
  auto getFirstStep = [&](const IndexExpr &stage) {
    return (skipped == 0 ? stage : b.bind(b.index(skipped + stage), stages)) *
           steps;
  };
  auto fillRight = [&](const IndexExpr &stage, const IndexExpr &slot,
                       Tile::Stores &stores) {
    right.fill(slot, place.rightBatch, place.corner.back(), getFirstStep(stage),
               stores);
  };
  // The first stages of the weights arrive while the kernel before this ends.
  bool isRightAhead = b.canReadEarly(rhs) && !b.canReadEarly(lhs);
  if (isRightAhead)
    fillAhead(b, own, stages, slots, fillRight);
  sums = runPipeline(
      b, own, stages, slots, sums,
      [&](const IndexExpr &stage, const IndexExpr &slot, Tile::Stores &stores) {
        left.fill(slot, place.leftBatch, place.corner.end()[-2],
                  getFirstStep(stage), stores);
        if (!std::exchange(isRightAhead, false))
          fillRight(stage, slot, stores);
      },
      [&](const IndexExpr &stage, const IndexExpr &slot, ValueRange before) {
        Values running = before.take_front(count);
        IndexExpr first = warp[0] * sliceSteps;
        product->multiply(
            {left, slot, warp[1] * schedule.getWarpRows(), first},
            {right, slot, warp[2] * schedule.getWarpColumns(), first},
            sliceSteps, running);
        if (!hasBlocks)
          return running;
        llvm::append_range(running, before.drop_front(count));
        return b.when(b.isBelow((stage + 1).mod(kDepthBlock / sliceSteps), 1),
                      running, [&] { return closeBlock(b, running); });
      });
  if (hasBlocks)
    sums = closeBlock(b, sums);
  finish(b, schedule, meeting, *product, warp, place,
         ArrayRef(sums).take_back(count));
}

void graft::emit(GpuEmitter &b, GpuMatmulAttr schedule) {
  auto grouped = dyn_cast<GroupedMatmulOp>(b.kernel.dominant);
  Shape space = getShape(b.kernel.dominant->getResult(0));
  IndexExpr rows = space.end()[-2];
  space.end()[-2] = grouped ? countRowBlocks(grouped, schedule.getRows())
                            : rows.ceilDiv(schedule.getRows());
  space.back() = space.back().ceilDiv(schedule.getColumns());
  // Neighbouring blocks share the tile of the larger operand, in the cache.
  bool rowsFirst = b.getHint(space.end()[-2]) < b.getHint(space.back());
  if (rowsFirst)
    std::swap(space.end()[-2], space.back());
  Meeting meeting(b, IndexExpr::product(space), schedule.getParts(),
                  b.getHint(IndexExpr::product(getWarps(schedule))) *
                      kWarpSize);
  Shape corner = b.getPoint(meeting.tile, space);
  if (rowsFirst)
    std::swap(corner.end()[-2], corner.back());
  corner.back() = corner.back() * schedule.getColumns();
  if (!grouped) {
    corner.end()[-2] = corner.end()[-2] * schedule.getRows();
    Shape batch(ArrayRef(corner).drop_back(2));
    return multiplyTile(b, schedule, meeting, {corner, rows, batch, batch});
  }
  RowBlock block = findRowBlock(b, grouped, schedule.getRows(), corner[0]);
  b.when(b.isBelow(0, block.count), [&] {
    multiplyTile(b, schedule, meeting,
                 {{block.first, corner[1]},
                  block.first + block.count,
                  {},
                  {block.group}});
  });
}
