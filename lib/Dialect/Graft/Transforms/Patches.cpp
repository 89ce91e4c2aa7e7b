//===- Patches.cpp - The rows of a convolution as views -------------------===//

#include "graft/Dialect/Graft/Transforms/Patches.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

SmallVector<int64_t> graft::getOrderWithLast(int64_t rank, int64_t dim) {
  auto order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  return order;
}

/// Makes a dimension two: the offset within a window, and the window. Copies of
/// a line, laid end to end and cut into longer lines, each start a little
/// further in, so this takes views alone.
static Value slide(TensorBuilder &b, Value tensor, int64_t dim, int64_t size,
                   int64_t dilation, const IndexExpr &count, int64_t stride) {
  Shape shape = getShape(tensor);
  IndexExpr length = shape[dim];
  Value lines = b.unsqueeze(tensor, dim);
  if (size > 1) {
    Shape copies = getShape(lines);
    copies[dim] = size + 2;
    shape[dim] = length * (size + 2);
    lines = b.slice(b.reshape(b.broadcast(lines, copies), shape), dim, 0,
                    (length + dilation) * size);
    copies[dim] = size;
    copies[dim + 1] = length + dilation;
    lines = b.reshape(lines, copies);
  }
  return b.slice(lines, dim + 1, 0, count, stride);
}

Value graft::getPatches(TensorBuilder &b, Value padded,
                        ArrayRef<int64_t> window, ArrayRef<int64_t> stride,
                        ArrayRef<int64_t> dilation, ArrayRef<IndexExpr> result,
                        int64_t groups) {
  int64_t spatial = getRank(padded) - 2;
  Value windows = padded;
  SmallVector<int64_t> order{1 + 2 * spatial, 0};
  for (int64_t dim : llvm::seq(spatial)) {
    windows = slide(b, windows, 1 + 2 * dim, window[dim], dilation[dim],
                    result[1 + dim], stride[dim]);
    order.insert(order.begin() + 2 + dim, 2 + 2 * dim);
    order.push_back(1 + 2 * dim);
  }
  order.push_back(2 + 2 * spatial);
  Shape grouped = getShape(windows);
  IndexExpr channels = grouped.pop_back_val().floorDiv(groups);
  grouped.append({groups, channels});
  return b.reshape(b.permute(b.reshape(windows, grouped), order),
                   {groups, IndexExpr::product(result.drop_back()),
                    channels * computeProduct(window)});
}
