//===- TiledProduct.cpp - The tasks and tiles of the CPU's products -------===//

#include "TiledProduct.h"
#include "graft/Codegen/Emit/RowBlocks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

TiledProduct::TiledProduct(CpuEmitter &b, schedule::CpuMatmulAttr schedule)
    : b(b), lhs(b.kernel.dominant->getOperand(0)),
      element(getElementTypeOrSelf(b.kernel.dominant->getResult(0))),
      rows(getShape(lhs).end()[-2]), mostUnrolled(schedule.getUnroll()),
      panel(b, b.kernel.dominant->getOperand(1), schedule),
      tiles(rows, schedule.getRows()), rowsPerTile(schedule.getRows()),
      blockTiles(schedule.getBlock()),
      typicalTiles(std::clamp<int64_t>(
          b.kernel.ranges.getHint(
              getProductShape(b.kernel).end()[-2].ceilDiv(rowsPerTile)),
          1, blockTiles)),
      buffer(b.allocate(element, schedule.getRows() * panel.width)),
      batch(getShape(lhs).size() - 2, IndexExpr(0)),
      isBuffered(!schedule.getInlineEpilogue()) {}

Shape TiledProduct::at(const IndexExpr &row, const IndexExpr &column) const {
  Shape index = batch;
  index.append({firstOfBlock + row, column});
  return index;
}

int64_t graft::findDivisor(const IndexExpr &extent, int64_t most) {
  while (most > 1 && !extent.isMultipleOf(most))
    --most;
  return std::max<int64_t>(most, 1);
}

/// Passes one vector of a row's sums to the epilogue.
void TiledProduct::finish(const IndexExpr &row, int64_t vector, Value sum) {
  IndexExpr start = panel.first + vector * panel.lanes;
  // A vector wholly past the end must not even read what its lanes share.
  b.when(b.isBelow(start, panel.columns), [&] {
    auto emit = [&](Value mask) {
      llvm::SaveAndRestore restore(b.mask, mask);
      b.emitEpilogue(at(row, start + b.getLane(panel.lanes)), sum);
    };
    if (panel.columns.isMultipleOf(panel.lanes))
      return emit({});
    if (!b.kernel.checksIndices)
      return emit(panel.getMask(vector));
    // A gather is much slower under a mask.
    IndexExpr last = start + (panel.lanes - 1);
    b.when(b.isBelow(last, panel.columns), [&] { emit({}); });
    b.when(b.isBelow(panel.columns - 1, last),
           [&] { emit(panel.getMask(vector)); });
  });
}

void TiledProduct::store(ValueRange sums, bool adds) {
  IndexExpr offset = b.getLane(panel.lanes);
  for (Value sum : sums) {
    b.store(buffer, offset,
            adds ? b.apply<arith::AddFOp>({b.load(buffer, offset), sum}) : sum);
    offset = offset + panel.lanes;
  }
}

void TiledProduct::give(const Shape &tileRows, ValueRange sums) {
  if (isBuffered)
    return store(sums, /*adds=*/false);
  for (auto [position, sum] : llvm::enumerate(sums))
    finish(tileRows[position / panel.vectors], position % panel.vectors, sum);
}

bool TiledProduct::isStreamed() const {
  return b.processor.getFamily().streamsUnaided && tiles.count == 1 &&
         !panel.pitch && !panel.isTransposed;
}

void TiledProduct::prefetch(Panel &from, const IndexExpr &tileInBlock,
                            const IndexExpr &step, const IndexExpr &count,
                            int64_t bytes) {
  if (isStreamed())
    return;
  int64_t advance = llvm::divideCeilSigned(bytes, typicalTiles);
  for (int64_t line = 0; line < advance; line += kCacheLine)
    from.prefetchNext((tileInBlock * count + step) * advance + line);
}

void TiledProduct::emitTile(const IndexExpr &tile,
                            const IndexExpr &tileInBlock) {
  IndexExpr firstRow = tiles.getFirst(b, tile), count = tiles.getSize(b, tile);
  auto forEachRow = [&](auto body) {
    b.forEach(count, [&](const IndexExpr &offset) {
      body(offset, b.bind(b.index(firstRow + offset), rows));
    });
  };
  // The rows of the result, and of a residual, lie too far apart for the
  // processor to see them coming.
  if (rows != 1)
    forEachRow([&](const IndexExpr &, const IndexExpr &row) {
      for (const CpuEmitter::Place &place :
           b.locateEpilogue(at(row, panel.first)))
        for (int64_t line = 0;
             line < panel.width * getElementBytes(place.memory.element);
             line += kCacheLine)
          b.prefetch(place, line);
    });
  tiles.withRows(b, tile, [&](const Shape &tileRows) {
    multiplyTile(tileRows, tileInBlock);
  });
  if (!isBuffered)
    return;
  forEachRow([&](const IndexExpr &offset, const IndexExpr &row) {
    for (int64_t vector : llvm::seq<int64_t>(panel.vectors))
      finish(row, vector,
             b.load(buffer, offset * panel.width + vector * panel.lanes +
                                b.getLane(panel.lanes)));
  });
}

IndexExpr TiledProduct::emitGroups(GroupedMatmulOp op) {
  int64_t size = blockTiles * rowsPerTile;
  Shape space{countRowBlocks(op, size), panel.columns.ceilDiv(panel.width)};
  return b.forEachTask(space, [&](Shape task) {
    RowBlock block = findRowBlock(b, op, size, task[0]);
    b.when(b.isBelow(0, block.count), [&] {
      firstOfBlock = block.first;
      rows = block.count;
      tiles = RowTiles(rows, rowsPerTile);
      panel.select({block.group}, task[1]);
      b.forEach(tiles.count,
                [&](const IndexExpr &tile) { emitTile(tile, tile); });
    });
  });
}

IndexExpr TiledProduct::emit() {
  if (auto grouped = dyn_cast<GroupedMatmulOp>(b.kernel.dominant))
    return emitGroups(grouped);
  Shape space = getShape(lhs);
  space.pop_back_n(2);
  space.append(
      {tiles.count.ceilDiv(blockTiles), panel.columns.ceilDiv(panel.width)});
  return b.forEachTask(space, [&](Shape task) {
    IndexExpr number = task.pop_back_val(), block = task.pop_back_val();
    batch = task;
    panel.select(batch, number);
    b.forEach(b.getBlockSize(block, blockTiles, tiles.count),
              [&](const IndexExpr &tile) {
                emitTile(block * blockTiles + tile, tile);
              });
  });
}
