//===- Matmul.cpp - Tiled matrix products in shared memory ----------------===//
//
// A block computes one tile of the result, from stages of both operands that
// pass through shared memory. A small product would leave most of the GPU idle,
// so there slices of a block's warps split each stage between them. Sums meet
// in shared memory, from where the epilogue reads whole rows.
//
//===----------------------------------------------------------------------===//

#include "WarpProduct.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
struct Tiling {
  int64_t rows, columns;
  int64_t warpRows, warpColumns, slices;
  /// The depth of a stage, for one slice.
  int64_t sliceBytes;
};
} // namespace

/// Small tiles give more multiprocessors work, but each loads more for the
/// arithmetic that it does.
static Tiling chooseTiling(GpuEmitter &b, const Arithmetic &arithmetic) {
  static const Tiling tilings[] = {
      {128, 128, 64, 32, 1, 128}, {128, 64, 32, 32, 1, 128},
      {64, 64, 32, 32, 2, 64},    {64, 32, 32, 32, 4, 64},
      {32, 32, 32, 32, 8, 32},    {32, 16, 32, 16, 8, 64}};
  ArrayRef<Tiling> usable = tilings;
  // Multiply-adds lack the registers for the first, and f64 the shared memory
  // for all but the last.
  if (!arithmetic.usesTensorCores)
    usable =
        arithmetic.element.isF32() ? usable.drop_front() : usable.take_back();
  Shape shape = getShape(b.kernel.dominant->getResult(0));
  int64_t columns = b.getHint(shape.pop_back_val());
  int64_t rows = b.getHint(shape.pop_back_val());
  int64_t batch = b.getHint(IndexExpr::product(shape));
  // The multiply-adds that take as long as loading one element.
  int64_t balance = arithmetic.usesTensorCores ? 128 : 8;
  auto getCost = [&](const Tiling &each) {
    int64_t blocks = batch * llvm::divideCeilSigned(rows, each.rows) *
                     llvm::divideCeilSigned(columns, each.columns);
    return llvm::divideCeilSigned(std::max<int64_t>(blocks, 1), kEnoughBlocks) *
           (each.rows * each.columns / balance + each.rows + each.columns);
  };
  Tiling tiling =
      *llvm::min_element(usable, [&](const Tiling &lhs, const Tiling &rhs) {
        return getCost(lhs) < getCost(rhs);
      });
  int64_t depthBytes =
      b.getHint(getReducedExtent(b.kernel.dominant)) * arithmetic.getBytes();
  while (tiling.slices > 2 &&
         tiling.slices * tiling.sliceBytes >= 2 * depthBytes)
    tiling.slices /= 2;
  return tiling;
}

/// Moves the sums of a block of the depth into the totals that follow them.
static Values closeBlock(GpuEmitter &b, ValueRange sums) {
  size_t count = sums.size() / 2;
  Values next(count, b.constant(sums[0].getType(), 0));
  for (auto [sum, total] : llvm::zip(sums, sums.drop_front(count)))
    next.push_back(b.apply<arith::AddFOp>({total, sum}));
  return next;
}

/// Adds up the slices, and passes each vector of the tile to the epilogue.
static void finish(GpuEmitter &b, const Tiling &tiling,
                   const WarpProduct &product, const Shape &warp,
                   const Shape &corner, ValueRange sums) {
  int64_t pitch = tiling.columns + 8, sliceSize = tiling.rows * pitch;
  b.releaseShared();
  Memory partial =
      b.allocateShared(sums[0].getType(), tiling.slices * sliceSize);
  product.store(partial,
                warp[0] * sliceSize + warp[1] * tiling.warpRows * pitch +
                    warp[2] * tiling.warpColumns,
                pitch, sums);
  b.barrier();

  Shape shape = getShape(b.kernel.dominant->getResult(0));
  IndexExpr rows = shape.end()[-2], columns = shape.back();
  unsigned width = GpuEmitter::getVectorWidth(partial.element, columns);
  while (width > 1 &&
         tiling.rows * tiling.columns < int64_t{width} * b.launchShape.threads)
    width /= 2;
  b.forEachPoint(
      {tiling.rows, tiling.columns / width}, [&](const Shape &point) {
        Shape index = corner;
        IndexExpr &row = index.end()[-2], &column = index.back();
        row = row + point[0];
        column = column.floorDiv(width) + point[1];
        IndexExpr vectors = columns.floorDiv(width), lane = b.getLane(width);
        b.when(b.both(b.isBelow(row, rows), b.isBelow(column, vectors)), [&] {
          IndexExpr offset = point[0] * pitch + point[1] * width + lane;
          Value sum = b.load(partial, offset);
          for (int64_t other : llvm::seq<int64_t>(1, tiling.slices))
            sum = b.apply<arith::AddFOp>(
                {sum, b.load(partial, offset + other * sliceSize)});
          row = b.bind(b.index(row), rows);
          column = b.bind(b.index(column), vectors) * width + lane;
          b.emitEpilogue(index, sum);
        });
      });
}

void graft::emitGpuMatmul(GpuEmitter &b) {
  Value lhs = b.kernel.dominant->getOperand(0);
  Value rhs = b.kernel.dominant->getOperand(1);
  Arithmetic arithmetic(b, {lhs, rhs});
  Tiling tiling = chooseTiling(b, arithmetic);
  int64_t sliceSteps = tiling.sliceBytes / arithmetic.getBytes();
  int64_t steps = tiling.slices * sliceSteps;
  StoredForm leftForm = getStoredForm(lhs);
  TileShape leftShape{tiling.rows, steps, true,
                      leftForm.hasContiguousRows ||
                          !leftForm.hasContiguousColumns};
  TileShape rightShape{tiling.columns, steps, false,
                       !getStoredForm(rhs).hasContiguousRows};

  // Neighbouring blocks share the tile of the larger operand, in the cache.
  Shape space = getShape(b.kernel.dominant->getResult(0));
  space.end()[-2] = space.end()[-2].ceilDiv(tiling.rows);
  space.back() = space.back().ceilDiv(tiling.columns);
  bool rowsFirst = b.getHint(space.end()[-2]) < b.getHint(space.back());
  if (rowsFirst)
    std::swap(space.end()[-2], space.back());
  Shape warps{tiling.slices, tiling.rows / tiling.warpRows,
              tiling.columns / tiling.warpColumns};
  IndexExpr block = b.launch(IndexExpr::product(space),
                             b.getHint(IndexExpr::product(warps)) * kWarpSize);
  Shape corner = b.getPoint(block, space);
  if (rowsFirst)
    std::swap(corner.end()[-2], corner.back());
  corner.end()[-2] = corner.end()[-2] * tiling.rows;
  corner.back() = corner.back() * tiling.columns;
  ArrayRef<IndexExpr> batch = ArrayRef(corner).drop_back(2);
  Shape warp = b.getPoint(b.thread.floorDiv(kWarpSize), warps);

  IndexExpr stages = getReducedExtent(b.kernel.dominant).ceilDiv(steps);
  int64_t stageBytes = arithmetic.getBytes() * (leftShape.getSize(arithmetic) +
                                                rightShape.getSize(arithmetic));
  // Three slots keep the loads going. More are taken only while three blocks
  // still fit on a multiprocessor.
  constexpr int64_t kModestBytes = 72 << 10;
  int64_t slots =
      std::min({std::clamp<int64_t>(kModestBytes / stageBytes, 3, 5),
                b.features.sharedBytes / stageBytes, b.getHint(stages) + 1});
  slots = stages == 1 ? 1 : std::max<int64_t>(slots, 2);
  Tile left(b, arithmetic, lhs, leftShape, slots);
  Tile right(b, arithmetic, rhs, rightShape, slots);
  auto product = WarpProduct::create(b, arithmetic, leftShape, rightShape,
                                     tiling.warpRows, tiling.warpColumns);
  size_t count = product->ownRows * product->ownColumns;
  // Tensor cores lack the registers for a second set of sums.
  bool hasBlocks =
      !arithmetic.usesTensorCores && arithmetic.element.isF32() &&
      !b.kernel.ranges.isAtMost(stages * sliceSteps, kMaxUnblockedDepth);
  Values sums(hasBlocks ? 2 * count : count, b.constant(arithmetic.element, 0));
  sums = runPipeline(
      b, stages, stages, slots, sums,
      [&](const IndexExpr &stage, const IndexExpr &slot, Tile::Stores &stores) {
        left.fill(slot, batch, corner.end()[-2], stage * steps, stores);
        right.fill(slot, batch, corner.back(), stage * steps, stores);
      },
      [&](const IndexExpr &stage, const IndexExpr &slot, ValueRange before) {
        Values running = before.take_front(count);
        IndexExpr first = warp[0] * sliceSteps;
        product->multiply({left, slot, warp[1] * tiling.warpRows, first},
                          {right, slot, warp[2] * tiling.warpColumns, first},
                          sliceSteps, running);
        if (!hasBlocks)
          return running;
        llvm::append_range(running, before.drop_front(count));
        return b.when(b.isBelow((stage + 1).mod(kDepthBlock / sliceSteps), 1),
                      running, [&] { return closeBlock(b, running); });
      });
  if (hasBlocks)
    sums = closeBlock(b, sums);
  finish(b, tiling, *product, warp, corner, ArrayRef(sums).take_back(count));
}
