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

static constexpr int64_t kTile = 32, kShortestSide = 8;
static constexpr size_t kMaxStaged = 4;

namespace {
class TransposeEmitter {
public:
  explicit TransposeEmitter(GpuEmitter &b)
      : b(b), shape(getShape(b.kernel.result)),
        inner(RowsAndColumns(b.kernel).getInnermost()) {}

  bool findStaged();
  void emit();

private:
  Shape getIndex(const IndexExpr &row, const IndexExpr &column) const;
  /// Where each staged argument is first read for an element of the result.
  SmallVector<Shape> getReads(ArrayRef<IndexExpr> index);

  GpuEmitter &b;
  Shape shape;
  int64_t inner;
  SmallVector<Value> staged;
  /// The other dimensions and their sizes, as the first staged argument has
  /// them in memory.
  SmallVector<int64_t> outer;
  Shape outerSizes;
};
} // namespace

bool TransposeEmitter::findStaged() {
  Shape index;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    index.push_back(size == 1 ? 0 : IndexExpr::variable(dim, size));
    if (size != 1 && static_cast<int64_t>(dim) != inner)
      outer.push_back(static_cast<int64_t>(dim));
  }
  b.forEachSource(b.kernel.result, index, [&](Value tensor, auto position) {
    auto place =
        isa<BlockArgument>(tensor) ? b.locate(tensor, position) : std::nullopt;
    if (!place || staged.size() == kMaxStaged ||
        llvm::is_contained(staged, tensor))
      return true;
    auto getStride = [&](int64_t dim) {
      auto address = place->offset.splitLinear(dim);
      return address ? b.getHint(address->stride) : 0;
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
  return !staged.empty() && b.getHint(shape[inner]) >= kShortestSide &&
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
  b.forEachSource(b.kernel.result, index, [&](Value tensor, auto position) {
    for (auto [argument, read] : llvm::zip(staged, reads))
      if (argument == tensor && read.empty())
        read = Shape(position);
    return true;
  });
  return reads;
}

void TransposeEmitter::emit() {
  // The extra column puts the elements of a column in different banks.
  constexpr int64_t kPitch = kTile + 1, kLines = kBlockThreads / kTile;
  IndexExpr rows = IndexExpr::product(outerSizes), columns = shape[inner];
  Shape tiles{rows.ceilDiv(kTile), columns.ceilDiv(kTile)};
  Shape tile =
      b.getPoint(b.launch(IndexExpr::product(tiles), kBlockThreads), tiles);
  Shape own = b.getPoint(b.thread, {kLines, kTile});
  SmallVector<Memory> buffers = llvm::map_to_vector(staged, [&](Value tensor) {
    return b.allocateShared(getComputeType(getElementTypeOrSelf(tensor)),
                            kTile * kPitch);
  });

  IndexExpr row = b.clamp(tile[0] * kTile + own[1], rows);
  for (int64_t first = 0; first < kTile; first += kLines) {
    IndexExpr line = own[0] + first;
    Shape index = getIndex(row, b.clamp(tile[1] * kTile + line, columns));
    for (auto [tensor, read, buffer] :
         llvm::zip(staged, getReads(index), buffers))
      b.store(buffer, line * kPitch + own[1], b.read(tensor, read));
  }
  b.barrier();

  IndexExpr column = tile[1] * kTile + own[1];
  b.forEach(kTile / kLines, [&](const IndexExpr &round) {
    IndexExpr line = round * kLines + own[0];
    row = tile[0] * kTile + line;
    b.when(b.both(b.isBelow(row, rows), b.isBelow(column, columns)), [&] {
      Shape index = getIndex(b.bind(b.index(row), rows),
                             b.bind(b.index(column), columns));
      for (auto [tensor, read, buffer] :
           llvm::zip(staged, getReads(index), buffers))
        b.assume(tensor, read, b.load(buffer, own[1] * kPitch + line));
      b.emitResult(index);
    });
  });
}

bool graft::emitGpuTranspose(GpuEmitter &b) {
  if (b.kernel.dominant || getShape(b.kernel.result).size() < 2)
    return false;
  TransposeEmitter emitter(b);
  bool suits = emitter.findStaged();
  if (suits)
    emitter.emit();
  return suits;
}
