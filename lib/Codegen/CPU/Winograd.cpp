//===- Winograd.cpp - 3x3 convolutions by Winograd's algorithm ------------===//
//
// A task transforms a block of tiles, multiplies at each point by the weights
// of its output channels, and transforms the products back. All of that stays
// on its stack, so in the second-level cache.
//
//===----------------------------------------------------------------------===//

#include "Panel.h"
#include "WinogradPoints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class WinogradEmitter {
public:
  WinogradEmitter(CpuEmitter &b, schedule::CpuWinogradAttr schedule);
  IndexExpr emit();

private:
  Value addMultiple(Value sum, double factor, Value term);
  Value applyRoots(ValueRange line, size_t first, double without);
  Values transformInputs(ValueRange line);
  Values transformProducts(ValueRange line);
  Values transform(ValueRange square,
                   Values (WinogradEmitter::*line)(ValueRange));
  Shape getTile(const IndexExpr &number);
  void loadTile(const IndexExpr &slot, const IndexExpr &firstChannel,
                const IndexExpr &channels);
  void multiply(const IndexExpr &point, const IndexExpr &tile,
                const IndexExpr &firstColumn, const IndexExpr &chunk,
                const IndexExpr &channels);
  void storeTile(const IndexExpr &slot, const IndexExpr &firstColumn,
                 const IndexExpr &columns);

  CpuEmitter &b;
  ChannelsLastConvolutionOp op;
  Type element;
  Shape shape;
  /// The side of a tile of the result, and of the input that it needs.
  int64_t side, span;
  SmallVector<double> points;
  Shape tiles;
  int64_t blockTiles, inputs, depth, tileRows, blockColumns;
  Panel panel;
  /// The distances between points. An odd number of cache lines keeps them from
  /// all falling in one set.
  int64_t inputPitch, productPitch;
  Memory transformed, products, pixels;
  IndexExpr firstTile, count;
};
} // namespace

WinogradEmitter::WinogradEmitter(CpuEmitter &b,
                                 schedule::CpuWinogradAttr schedule)
    : b(b), op(cast<ChannelsLastConvolutionOp>(b.kernel.dominant)),
      element(op.getType().getElementType()), shape(getShape(op.getType())),
      side(op.getWinogradAttr().getInt()), span(side + 2),
      points(getWinogradPoints(side)),
      tiles{shape[0], shape[1].ceilDiv(side), shape[2].ceilDiv(side)},
      blockTiles(schedule.getTiles()), inputs(op.getGroupInputs()),
      depth(schedule.getDepth()), tileRows(schedule.getRows()),
      blockColumns(schedule.getPanels() * schedule.getColumns()),
      panel(b, op.getWeight(),
            schedule::CpuMatmulAttr::get(
                b.getContext(), tileRows, schedule.getColumns(),
                schedule.getWidth(), 1, 1, false, false)),
      inputPitch(blockTiles * depth + panel.lanes),
      productPitch(blockTiles * blockColumns + panel.lanes),
      transformed(b.allocate(element, span * span * inputPitch)),
      products(b.allocate(element, span * span * productPitch)),
      pixels(b.allocate(element, side * side * panel.lanes)) {}

Value WinogradEmitter::addMultiple(Value sum, double factor, Value term) {
  return b.apply<LLVM::FMulAddOp>({b.constant(element, factor), term, sum});
}

/// Takes every other element of a line, from `first` on, times the coefficients
/// of the polynomial whose roots are the squares of the points but one.
Value WinogradEmitter::applyRoots(ValueRange line, size_t first,
                                  double without) {
  SmallVector<double> coefficients{1};
  for (double point : points) {
    if (point == without)
      continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t power : llvm::seq(coefficients.size() - 1))
      coefficients[power] -= point * point * coefficients[power + 1];
  }
  Value sum = line[first + 2 * (coefficients.size() - 1)];
  for (auto [power, factor] :
       llvm::enumerate(ArrayRef(coefficients).drop_back()))
    sum = addMultiple(sum, factor, line[first + 2 * power]);
  return sum;
}

Values WinogradEmitter::transformInputs(ValueRange line) {
  Values result{applyRoots(line, 0, 0)};
  for (double point : points) {
    Value even = applyRoots(line, 2, point), odd = applyRoots(line, 1, point);
    result.append(
        {addMultiple(even, point, odd), addMultiple(even, -point, odd)});
  }
  result.push_back(applyRoots(line, 1, 0));
  return result;
}

/// Pixel `i` sums the products, each times the i-th power of its point.
Values WinogradEmitter::transformProducts(ValueRange line) {
  Values result(side);
  result.front() = line.front();
  result.back() = line.back();
  for (auto [number, point] : llvm::enumerate(points)) {
    ValueRange pair = line.slice(1 + 2 * number, 2);
    Value parts[] = {b.apply<arith::AddFOp>(pair),
                     b.apply<arith::SubFOp>(pair)};
    double factor = 1;
    for (auto [power, sum] : llvm::enumerate(result)) {
      Value part = parts[power % 2];
      sum = sum ? addMultiple(sum, factor, part)
                : b.apply<arith::MulFOp>({b.constant(element, factor), part});
      factor *= point;
    }
  }
  return result;
}

/// Transforms the rows of a square, and then its columns.
Values WinogradEmitter::transform(ValueRange square,
                                  Values (WinogradEmitter::*line)(ValueRange)) {
  SmallVector<Values> rows;
  for (int64_t row : llvm::seq(span))
    rows.push_back((this->*line)(square.slice(row * span, span)));
  size_t size = rows.front().size();
  Values result(size * size);
  for (size_t column : llvm::seq(size)) {
    Values turned = llvm::map_to_vector(
        rows, [&](const Values &row) { return row[column]; });
    for (auto [row, value] : llvm::enumerate((this->*line)(turned)))
      result[row * size + column] = value;
  }
  return result;
}

Shape WinogradEmitter::getTile(const IndexExpr &number) {
  Shape tile = delinearize(b.clamp(number, IndexExpr::product(tiles)), tiles);
  for (auto [position, extent] : llvm::zip(tile, tiles))
    position = b.bind(b.index(position), extent);
  return tile;
}

void WinogradEmitter::loadTile(const IndexExpr &slot,
                               const IndexExpr &firstChannel,
                               const IndexExpr &channels) {
  Shape tile = getTile(firstTile + slot);
  b.forEachVector(channels, panel.lanes, [&](const IndexExpr &channel) {
    Values square;
    for (int64_t row : llvm::seq(span))
      for (int64_t column : llvm::seq(span))
        square.push_back(
            b.readPadded(op.getInput(),
                         {tile[0], tile[1] * side + row - op.getPadding()[0],
                          tile[2] * side + column - op.getPadding()[1],
                          firstChannel + channel},
                         {1, 2}));
    llvm::SaveAndRestore allLanes(b.mask, Value());
    IndexExpr offset = slot * depth + channel;
    for (Value value : transform(square, &WinogradEmitter::transformInputs)) {
      b.store(transformed, offset, value);
      offset = offset + inputPitch;
    }
  });
}

/// Multiplies one register tile at one point, and fetches its share of the next
/// point's weights.
void WinogradEmitter::multiply(const IndexExpr &point, const IndexExpr &tile,
                               const IndexExpr &firstColumn,
                               const IndexExpr &chunk,
                               const IndexExpr &channels) {
  RowTiles rowTiles(count, tileRows);
  int64_t unroll = channels.isMultipleOf(4) ? 4 : 1;
  int64_t advance = llvm::divideCeilSigned(
      panel.rowBytes * unroll, llvm::divideCeilSigned(blockTiles, tileRows));
  IndexExpr firstRow = point * inputs + chunk * depth;
  IndexExpr groups = channels.floorDiv(unroll);
  std::optional<CpuEmitter::Place> weights =
      b.locate(op.getWeight(), {firstRow, panel.first});
  rowTiles.withRows(b, tile, [&](const Shape &rows) {
    Shape offsets;
    for (const IndexExpr &row : rows)
      for (int64_t vector : llvm::seq<int64_t>(panel.vectors))
        offsets.push_back(point * productPitch + row * blockColumns +
                          firstColumn + vector * panel.lanes +
                          b.getLane(panel.lanes));
    Values sums(offsets.size(), b.constant(element, 0, panel.lanes));
    sums = b.loop(groups, sums, [&](const IndexExpr &group, ValueRange before) {
      for (int64_t line = 0; weights && line < advance; line += kCacheLine)
        b.prefetch(*weights, (tile * groups + group) * advance + line +
                                 inputs * panel.rowBytes);
      Values next = before;
      for (int64_t offset : llvm::seq(unroll)) {
        IndexExpr step = group * unroll + offset;
        next = b.addProducts(
            [&](unsigned row) {
              return b.load(transformed,
                            point * inputPitch + rows[row] * depth + step);
            },
            panel.read(firstRow + step), next);
      }
      return next;
    });
    if (inputs > depth)
      sums = b.when(b.isBelow(0, chunk), sums, [&] {
        Values totals;
        for (auto [offset, sum] : llvm::zip(offsets, sums))
          totals.push_back(
              b.apply<arith::AddFOp>({b.load(products, offset), sum}));
        return totals;
      });
    for (auto [offset, sum] : llvm::zip(offsets, sums))
      b.store(products, offset, sum);
  });
}

void WinogradEmitter::storeTile(const IndexExpr &slot,
                                const IndexExpr &firstColumn,
                                const IndexExpr &columns) {
  Shape tile = getTile(firstTile + slot);
  IndexExpr lane = b.getLane(panel.lanes);
  b.forEachVector(columns, panel.lanes, [&](const IndexExpr &column) {
    {
      llvm::SaveAndRestore allLanes(b.mask, Value());
      Values square;
      for (int64_t point : llvm::seq(span * span))
        square.push_back(b.load(products, slot * blockColumns + column +
                                              point * productPitch));
      IndexExpr offset = lane;
      for (Value value :
           transform(square, &WinogradEmitter::transformProducts)) {
        b.store(pixels, offset, value);
        offset = offset + panel.lanes;
      }
    }
    b.forEach(b.getBlockSize(tile[1], side, shape[1]), [&](const IndexExpr &y) {
      b.forEach(b.getBlockSize(tile[2], side, shape[2]),
                [&](const IndexExpr &x) {
                  b.emitEpilogue(
                      {tile[0], b.bind(b.index(tile[1] * side + y), shape[1]),
                       b.bind(b.index(tile[2] * side + x), shape[2]),
                       firstColumn + column},
                      b.load(pixels, (y * side + x) * panel.lanes + lane));
                });
    });
  });
}

IndexExpr WinogradEmitter::emit() {
  IndexExpr total = IndexExpr::product(tiles);
  Shape space{total.ceilDiv(blockTiles), shape.back().ceilDiv(blockColumns)};
  return b.forEachTask(space, [&](Shape task) {
    firstTile = task[0] * blockTiles;
    IndexExpr existing = b.getBlockSize(task[0], blockTiles, total);
    // A last block that is a little short repeats a tile, and shares the code.
    count =
        total.getConstant() && !existing.getConstant() ? blockTiles : existing;
    IndexExpr columns = b.getBlockSize(task[1], blockColumns, shape.back());
    b.forEach(IndexExpr(inputs).ceilDiv(depth), [&](const IndexExpr &chunk) {
      IndexExpr channels = b.getBlockSize(chunk, depth, inputs);
      b.forEach(count, [&](const IndexExpr &slot) {
        loadTile(slot, chunk * depth, channels);
      });
      b.forEach(columns.ceilDiv(panel.width), [&](const IndexExpr &number) {
        panel.select(
            {}, b.bind(b.index(task[1] * (blockColumns / panel.width) + number),
                       shape.back().ceilDiv(panel.width)));
        b.forEach(span * span, [&](const IndexExpr &point) {
          b.forEach(count.ceilDiv(tileRows), [&](const IndexExpr &tile) {
            multiply(point, tile, number * panel.width, chunk, channels);
          });
        });
      });
    });
    b.forEach(existing, [&](const IndexExpr &slot) {
      storeTile(slot, task[1] * blockColumns, columns);
    });
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuWinogradAttr schedule) {
  return WinogradEmitter(b, schedule).emit();
}
