//===- Panel.cpp - The right operand of a CPU product ---------------------===//

#include "Panel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

bool graft::canGatherPanels(Value matrix, int64_t lanes, int64_t width) {
  constexpr int64_t kMaxStackBytes = 1 << 20;
  int64_t depth = getShape(matrix).end()[-2].getConstant().value_or(0);
  int64_t rowBytes =
      width * getElementBytes(getComputeType(getElementTypeOrSelf(matrix)));
  return depth > 0 && depth % lanes == 0 && depth <= kMaxStackBytes / rowBytes;
}

/// Whether the columns up to the next multiple of `width` can be read.
static bool isPaddedTo(Value matrix, int64_t width) {
  Shape shape = getShape(matrix);
  Operation *op = matrix.getDefiningOp();
  if (shape.back().isMultipleOf(width) || !op)
    return shape.back().isMultipleOf(width);
  if (auto slice = dyn_cast<SliceOp>(op))
    return slice.getDim() + 1 == shape.size() &&
           slice.getStart().getValue() == 0 && slice.getStep() == 1 &&
           getShape(slice.getInput()).back().isMultipleOf(width);
  if (isa<ReshapeOp, BroadcastOp>(op)) {
    Shape from = getShape(op->getOperand(0));
    if (!from.empty() && from.back() == shape.back())
      return isPaddedTo(op->getOperand(0), width);
    return isa<BroadcastOp>(op);
  }
  return (isWidening(op) || isRecomputed(op)) &&
         llvm::all_of(getReadTensors(op),
                      [&](Value input) { return isPaddedTo(input, width); });
}

PanelLayout::PanelLayout(Value matrix, int64_t width)
    : isPadded(isPaddedTo(matrix, width)) {
  Shape shape = getShape(matrix), index(shape.size(), 0);
  auto find = [&](const IndexExpr &step, const IndexExpr &column) {
    index.end()[-2] = step;
    index.back() = column;
    return findLargestSource(matrix, index);
  };
  Source corner = find(0, 0);
  if (!isa<BlockArgument>(corner.tensor))
    return;
  isComputed = findSource(matrix, index).tensor != corner.tensor;
  auto getDistance = [&](int64_t step, int64_t column) {
    IndexExpr offset = find(step, column).getOffset();
    return (offset - corner.getOffset()).getConstant().value_or(0);
  };
  int64_t down = getDistance(1, 0), across = getDistance(0, 1);
  Type stored = getElementTypeOrSelf(corner.tensor);
  int64_t bytes = getElementBytes(stored);
  IndexExpr depth = shape.end()[-2];
  auto isPackedInPairs = [&] {
    IndexExpr step = IndexExpr::variable(0, depth.floorDiv(2)) * 2;
    IndexExpr half = IndexExpr::variable(1, 2);
    IndexExpr start =
        IndexExpr::variable(2, shape.back().ceilDiv(width)) * width;
    IndexExpr column = IndexExpr::variable(3, width);
    IndexExpr first = find(step, start).getOffset();
    return find(step + half, start + column).getOffset() - first ==
           column * 2 + half;
  };
  rowBytes = width * bytes;
  hasPairs = getElementTypeOrSelf(matrix).isF32() && stored.isBF16() &&
             !isComputed && isPadded && depth.isMultipleOf(2) &&
             isPackedInPairs();
  isTransposed = down == 1 && !hasPairs;
  pitch = across == 1 && down != width ? down * bytes : 0;
  if (across == 1 && down > 0 && down < width &&
      (shape.back() - down - 1).isNonNegative() && getDistance(0, down) != down)
    packedWidth = down;
}

Panel::Panel(CpuEmitter &b, Value source, schedule::CpuMatmulAttr schedule)
    : PanelLayout(source, schedule.getColumns()),
      columns(getShape(source).back()), depth(getShape(source).end()[-2]),
      lanes(schedule.getWidth()), vectors(schedule.getColumns() / lanes),
      width(schedule.getColumns()), b(b), matrix(source),
      batch(getShape(source).size() - 2, IndexExpr(0)) {
  if (!schedule.getGather())
    return;
  Type element = getComputeType(getElementTypeOrSelf(matrix));
  Source stored = findSource(matrix, getAnyIndex(getShape(matrix)));
  hasPairs = element.isF32() && getElementTypeOrSelf(stored.tensor).isBF16() &&
             b.processor.hasPairProduct();
  gathered = b.allocate(hasPairs ? b.getI32Type() : element,
                        depth.getConstant().value_or(0) * width);
}

Shape Panel::at(const IndexExpr &step, const IndexExpr &column) const {
  Shape index = batch;
  index.append({step, column});
  return index;
}

Value Panel::getMask(int64_t vector) {
  Value inside = b.isBelow(first + vector * lanes + b.getLane(lanes), columns);
  return inside ? b.splat(inside, lanes) : inside;
}

Values Panel::readInPlace(const IndexExpr &step) {
  Values row;
  for (int64_t vector : llvm::seq<int64_t>(vectors)) {
    llvm::SaveAndRestore restore(b.mask, isPadded ? Value() : getMask(vector));
    // A mask does not hold back what all lanes read alike.
    IndexExpr number = first.floorDiv(lanes) + vector;
    if (!isPadded)
      number = b.clamp(number, columns.ceilDiv(lanes));
    row.push_back(b.read(matrix, at(step, number * lanes + b.getLane(lanes))));
  }
  return row;
}

/// Stores a vector of each of some rows. Pairs of them become one.
void Panel::storeRows(const IndexExpr &firstRow, const IndexExpr &vector,
                      ValueRange rows) {
  int64_t unit = hasPairs ? 2 : 1;
  IndexExpr offset =
      firstRow.floorDiv(unit) * width + vector * lanes + b.getLane(lanes);
  for (; !rows.empty(); rows = rows.drop_front(unit), offset = offset + width) {
    auto getBits = [&](size_t row) {
      return b.convert<arith::BitcastOp>(rows[row], b.getI32Type());
    };
    Value value = rows.front();
    if (hasPairs)
      value = b.apply<arith::OrIOp>(
          {getBits(1), b.apply<arith::ShRUIOp>(
                           {getBits(0), b.constant(b.getI32Type(), 16)})});
    b.store(*gathered, offset, value);
  }
}

void Panel::gatherTransposed() {
  IndexExpr lane = b.getLane(lanes);
  b.forEach(vectors, [&](const IndexExpr &vector) {
    Shape sources;
    for (unsigned column : llvm::seq(lanes))
      sources.push_back(b.clamp(first + vector * lanes + column, columns));
    b.forEach(depth.floorDiv(lanes), [&](const IndexExpr &block) {
      Values square;
      for (const IndexExpr &column : sources)
        square.push_back(
            b.splat(b.read(matrix, at(block * lanes + lane, column)), lanes));
      b.transpose(square);
      storeRows(block * lanes, vector, square);
    });
  });
}

void Panel::select(const Shape &ownBatch, const IndexExpr &number) {
  batch = ownBatch;
  first = number * width;
  if (!gathered)
    return;
  if (isTransposed)
    return gatherTransposed();
  b.forEach(depth.floorDiv(2), [&](const IndexExpr &pair) {
    Values upper = readInPlace(pair * 2), lower = readInPlace(pair * 2 + 1);
    for (unsigned vector : llvm::seq(vectors))
      storeRows(pair * 2, vector, {upper[vector], lower[vector]});
  });
}

Values Panel::read(const IndexExpr &step) {
  if (!gathered)
    return readInPlace(step);
  Values row;
  for (int64_t vector : llvm::seq<int64_t>(vectors))
    row.push_back(
        b.load(*gathered, step * width + vector * lanes + b.getLane(lanes)));
  return row;
}

Values Panel::readPairs(const IndexExpr &pair) {
  if (gathered)
    return read(pair);
  CpuEmitter::Place start =
      b.locate(matrix, at(pair * 2, first)).value_or(CpuEmitter::Place());
  Memory words{b.getAddress(start.memory, start.offset), b.getI32Type(),
               start.memory.readOnly};
  Values row;
  for (int64_t vector : llvm::seq<int64_t>(vectors))
    row.push_back(b.load(words, b.getLane(lanes) + vector * lanes));
  return row;
}

void Panel::prefetchNext(const IndexExpr &bytes) {
  if (std::optional<CpuEmitter::Place> next =
          b.locateLargest(matrix, at(0, first + width)))
    b.prefetch(*next,
               pitch ? bytes.floorDiv(rowBytes) * pitch + bytes.mod(rowBytes)
                     : bytes);
}
