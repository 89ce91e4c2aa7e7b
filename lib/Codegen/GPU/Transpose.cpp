//===- Transpose.cpp - Loop kernels that read across their rows -----------===//
//
// A block takes a square tile. It first reads those arguments that lie the
// other way in memory, with its threads along their rows, and then computes the
// result with its threads along the result's.
//
//===----------------------------------------------------------------------===//

#include "GpuEmitter.h"

using namespace mlir;
using namespace graft;

static constexpr int64_t kShortestSide = 8;
static constexpr size_t kMaxStaged = 4;

namespace {
class TransposeEmitter {
public:
  explicit TransposeEmitter(const Kernel &kernel)
      : kernel(kernel), shape(getShape(kernel.results.front())),
        inner(RowsAndColumns(kernel).getInnermost()) {}

  bool findStaged();
  void emit(GpuEmitter &b, int64_t side, int64_t threads);

private:
  Shape getIndex(const IndexExpr &row, const IndexExpr &column) const;
  /// Where each staged argument is first read for an element of the result.
  SmallVector<Shape> getReads(ArrayRef<IndexExpr> index);
  void forEachRead(ArrayRef<IndexExpr> index,
                   function_ref<bool(Value, ArrayRef<IndexExpr>)> visit) const;

  const Kernel &kernel;
  Shape shape;
  int64_t inner;
  SmallVector<Value> staged;
  /// The other dimensions and their sizes, as the first staged argument has
  /// them in memory.
  SmallVector<int64_t> outer;
  Shape outerSizes;
};
} // namespace

void TransposeEmitter::forEachRead(
    ArrayRef<IndexExpr> index,
    function_ref<bool(Value, ArrayRef<IndexExpr>)> visit) const {
  for (auto [number, result] : llvm::enumerate(kernel.results))
    forEachSource(result, kernel.getCompanionIndex(number, 0, index), visit);
}

bool TransposeEmitter::findStaged() {
  Shape index;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    index.push_back(size == 1 ? 0 : IndexExpr::variable(dim, size));
    if (size != 1 && static_cast<int64_t>(dim) != inner)
      outer.push_back(static_cast<int64_t>(dim));
  }
  forEachRead(index, [&](Value tensor, auto position) {
    if (!isa<BlockArgument>(tensor) || staged.size() == kMaxStaged ||
        llvm::is_contained(staged, tensor))
      return true;
    IndexExpr offset = Source{tensor, Shape(position)}.getOffset();
    auto getStride = [&](int64_t dim) {
      auto address = offset.splitLinear(dim);
      return address ? kernel.ranges.getHint(address->stride) : 0;
    };
    SmallVector<int64_t> order = outer;
    llvm::sort(order, [&](int64_t lhs, int64_t rhs) {
      return std::pair(getStride(lhs) - 1ULL, rhs) >
             std::pair(getStride(rhs) - 1ULL, lhs);
    });
    if (getStride(inner) >= kShortestSide && !order.empty() &&
        getStride(order.back()) == 1 &&
        (staged.empty() || order.back() == outer.back())) {
      outer = staged.empty() ? order : outer;
      staged.push_back(tensor);
    }
    return true;
  });
  for (int64_t dim : outer)
    outerSizes.push_back(shape[dim]);
  return !staged.empty() &&
         kernel.ranges.getHint(shape[inner]) >= kShortestSide &&
         IndexExpr::product(shape) != 0;
}

Shape TransposeEmitter::getIndex(const IndexExpr &row,
                                 const IndexExpr &column) const {
  Shape index(shape.size());
  for (auto [dim, position] : llvm::zip(outer, delinearize(row, outerSizes)))
    index[dim] = position;
  index[inner] = column;
  return index;
}

SmallVector<Shape> TransposeEmitter::getReads(ArrayRef<IndexExpr> index) {
  SmallVector<Shape> reads(staged.size());
  forEachRead(index, [&](Value tensor, auto position) {
    for (auto [argument, read] : llvm::zip(staged, reads))
      if (argument == tensor && read.empty())
        read = Shape(position);
    return true;
  });
  return reads;
}

void TransposeEmitter::emit(GpuEmitter &b, int64_t side, int64_t threads) {
  // The extra column puts the elements of a column in different banks.
  int64_t pitch = side + 1, lines = threads / side;
  IndexExpr rows = IndexExpr::product(outerSizes), columns = shape[inner];
  Shape tiles{rows.ceilDiv(side), columns.ceilDiv(side)};
  Shape tile = b.getPoint(b.launch(IndexExpr::product(tiles), threads), tiles);
  Shape own = b.getPoint(b.thread, {lines, side});
  SmallVector<Memory> buffers = llvm::map_to_vector(staged, [&](Value tensor) {
    return b.allocateShared(getComputeType(getElementTypeOrSelf(tensor)),
                            side * pitch);
  });

  IndexExpr row = b.clamp(tile[0] * side + own[1], rows);
  for (int64_t first = 0; first < side; first += lines) {
    IndexExpr line = own[0] + first;
    Shape index = getIndex(row, b.clamp(tile[1] * side + line, columns));
    for (auto [tensor, read, buffer] :
         llvm::zip(staged, getReads(index), buffers))
      b.store(buffer, line * pitch + own[1], b.read(tensor, read));
  }
  b.barrier();

  IndexExpr column = tile[1] * side + own[1];
  b.forEach(side / lines, [&](const IndexExpr &round) {
    IndexExpr line = round * lines + own[0];
    row = tile[0] * side + line;
    b.when(b.both(b.isBelow(row, rows), b.isBelow(column, columns)), [&] {
      Shape index = getIndex(b.bind(b.index(row), rows),
                             b.bind(b.index(column), columns));
      for (auto [tensor, read, buffer] :
           llvm::zip(staged, getReads(index), buffers))
        b.assume(tensor, read, b.load(buffer, own[1] * pitch + line));
      b.emitResults(index);
    });
  });
}

bool graft::readsTransposed(const Kernel &kernel) {
  return kernel.emitter == Emitter::Loop &&
         getShape(kernel.results.front()).size() >= 2 &&
         TransposeEmitter(kernel).findStaged();
}

void graft::emit(GpuEmitter &b, schedule::GpuTransposeAttr schedule) {
  TransposeEmitter emitter(b.kernel);
  emitter.findStaged();
  emitter.emit(b, schedule.getTile(), schedule.getThreads());
}
