//===- Matmul.cpp - Register-blocked matrix products on the CPU -----------===//
//
// A task multiplies a block of rows by one panel of columns, which stays in the
// second-level cache meanwhile. Each tile passes through a small buffer on its
// way out, so that the epilogue is emitted once and not for every register.
//
//===----------------------------------------------------------------------===//

#include "CpuEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

static constexpr int64_t kTileRows = Processor::kTileRows;
static constexpr int64_t kBlockRows = 32 * kTileRows;
/// Rows left over go two at a time, the fewest that keep the multipliers busy.
static constexpr int64_t kEdgeRows = 2;

namespace {
class MatmulEmitter {
public:
  explicit MatmulEmitter(CpuEmitter &b);
  IndexExpr emit();

private:
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  Value getColumnMask(const IndexExpr &column);
  void prefetchNextPanel(const IndexExpr &tile, const IndexExpr &step);
  void multiplyRows(const IndexExpr &firstRow, unsigned count,
                    const IndexExpr &bufferRow,
                    function_ref<void(const IndexExpr &)> prefetch);
  void emitTile(const IndexExpr &tile, const IndexExpr &firstRow);

  CpuEmitter &b;
  Value lhs, rhs;
  Type element;
  IndexExpr rows, columns, depth;
  unsigned lanes, vectors;
  int64_t panelWidth;
  /// Whether whole panels of `rhs` can be read.
  bool isPadded = false;
  Memory buffer;
  Shape batch;
  IndexExpr firstColumn;
};
} // namespace

MatmulEmitter::MatmulEmitter(CpuEmitter &b)
    : b(b), lhs(b.kernel.dominant->getOperand(0)),
      rhs(b.kernel.dominant->getOperand(1)), element(getElementTypeOrSelf(lhs)),
      rows(getShape(lhs).end()[-2]), columns(getShape(rhs).back()),
      depth(getShape(lhs).back()), lanes(b.processor.getLanes(element)),
      vectors(b.processor.getTileVectors(element, columns)),
      panelWidth(int64_t{vectors} * lanes),
      buffer(b.allocate(element, kTileRows * panelWidth)) {
  auto slice = rhs.getDefiningOp<SliceOp>();
  if (slice && slice.getDim() + 1 == getShape(rhs).size() &&
      slice.getStart().getValue() == 0 && slice.getStep() == 1 &&
      getShape(slice.getInput()).back().isMultipleOf(panelWidth))
    rhs = slice.getInput();
  isPadded = getShape(rhs).back().isMultipleOf(panelWidth);
}

Shape MatmulEmitter::at(const IndexExpr &row, const IndexExpr &column) const {
  Shape index = batch;
  index.append({row, column});
  return index;
}

Value MatmulEmitter::getColumnMask(const IndexExpr &column) {
  Value inside = b.isBelow(column, columns);
  return inside ? b.splat(inside, lanes) : inside;
}

/// The tiles of one task between them fetch the panel of the next, so that the
/// weights stream from memory while the multipliers work.
void MatmulEmitter::prefetchNextPanel(const IndexExpr &tile,
                                      const IndexExpr &step) {
  constexpr int64_t kCacheLine = 64;
  constexpr unsigned kRead = 0, kSecondLevel = 2, kData = 1;
  auto place = b.locate(rhs, at(0, firstColumn + panelWidth));
  Value next = place ? b.getAddress(place->memory, place->offset) : Value();
  if (!next)
    return;
  IndexExpr line = (tile * depth + step).floorDiv(CpuEmitter::kUnroll);
  LLVM::Prefetch::create(b,
                         b.getAddress({next, b.getI8Type()}, line * kCacheLine),
                         kRead, kSecondLevel, kData);
}

void MatmulEmitter::multiplyRows(
    const IndexExpr &firstRow, unsigned count, const IndexExpr &bufferRow,
    function_ref<void(const IndexExpr &)> prefetch) {
  Shape tileRows;
  for (unsigned row : llvm::seq(count))
    tileRows.push_back(count == kEdgeRows ? b.clamp(firstRow + row, rows)
                                          : firstRow + row);
  auto getColumn = [&](unsigned vector) {
    return b.getLane(lanes) + int64_t{vector} * lanes;
  };
  CpuEmitter::Values masks;
  for (unsigned vector : llvm::seq(vectors))
    masks.push_back(isPadded ? Value()
                             : getColumnMask(firstColumn + getColumn(vector)));
  auto left = [&](unsigned row, const IndexExpr &step) {
    return b.read(lhs, at(tileRows[row], step));
  };
  auto right = [&](unsigned vector, const IndexExpr &step) {
    llvm::SaveAndRestore restore(b.mask, masks[vector]);
    return b.read(rhs, at(step, firstColumn + getColumn(vector)));
  };
  CpuEmitter::Values sums(size_t{count} * vectors,
                          b.constant(element, 0, lanes));
  sums = b.multiply({count, vectors, left, right, prefetch}, depth, sums);
  for (auto [position, sum] : llvm::enumerate(sums))
    b.store(buffer, bufferRow * panelWidth + getColumn(position), sum);
}

void MatmulEmitter::emitTile(const IndexExpr &tile, const IndexExpr &firstRow) {
  IndexExpr count = b.getBlockSize(0, kTileRows, rows);
  if (!count.getConstant())
    count = b.bind(b.index(IndexExpr::min(rows - firstRow, kTileRows)),
                   kTileRows + 1);
  auto prefetch = [&](const IndexExpr &step) { prefetchNextPanel(tile, step); };
  if (std::optional<int64_t> known = count.getConstant()) {
    multiplyRows(firstRow, *known, 0, prefetch);
  } else {
    b.when(b.isBelow(kTileRows - 1, count),
           [&] { multiplyRows(firstRow, kTileRows, 0, prefetch); });
    b.when(b.isBelow(count, kTileRows), [&] {
      b.loop(0, count.ceilDiv(kEdgeRows), kTileRows / kEdgeRows, {},
             [&](const IndexExpr &pair, ValueRange) {
               multiplyRows(firstRow + pair * kEdgeRows, kEdgeRows,
                            pair * kEdgeRows, nullptr);
               return CpuEmitter::Values();
             });
    });
  }
  b.forEach(count, [&](const IndexExpr &offset) {
    IndexExpr row = b.bind(b.index(firstRow + offset), rows);
    for (int64_t vector : llvm::seq<int64_t>(vectors)) {
      IndexExpr column = b.getLane(lanes) + vector * lanes;
      Value sum = b.load(buffer, offset * panelWidth + column);
      // A vector wholly past the end must not even read what its lanes share.
      b.when(b.isBelow(firstColumn + vector * lanes, columns), [&] {
        llvm::SaveAndRestore restore(b.mask,
                                     columns.isMultipleOf(lanes)
                                         ? Value()
                                         : getColumnMask(firstColumn + column));
        b.emitEpilogue(at(row, firstColumn + column), sum);
      });
    }
  });
}

IndexExpr MatmulEmitter::emit() {
  Shape space = getShape(lhs);
  space.pop_back_n(2);
  space.append({rows.ceilDiv(kBlockRows), columns.ceilDiv(panelWidth)});
  return b.forEachTask(space, [&](Shape task) {
    firstColumn = task.pop_back_val() * panelWidth;
    IndexExpr block = task.pop_back_val();
    batch = task;
    b.forEach(b.getBlockSize(block, kBlockRows, rows).ceilDiv(kTileRows),
              [&](const IndexExpr &tile) {
                emitTile(tile, block * kBlockRows + tile * kTileRows);
              });
  });
}

IndexExpr graft::emitCpuMatmul(CpuEmitter &b) {
  return MatmulEmitter(b).emit();
}
