//===- Windows.cpp - The windows that slide over a tensor -----------------===//

#include "graft/Dialect/Graft/Transforms/Windows.h"

using namespace mlir;
using namespace graft;

Shape Windows::getShape() const {
  Shape shape(ArrayRef(input).drop_back(kernel.size()));
  shape.append(kernel);
  shape.append(result);
  return shape;
}

SmallVector<int64_t> Windows::getKernelDims() const {
  return llvm::to_vector(
      llvm::seq(getLeadingRank(), getLeadingRank() + getSpatialRank()));
}

Formula Windows::getPosition(TensorBuilder &b, int64_t dim) const {
  int64_t along = getLeadingRank() + dim;
  Formula offset = Formula(b, b.iota(getShape(), along)) * dilation[dim];
  return offset +
         Formula(b, b.iota(getShape(), along + getSpatialRank())) * stride[dim];
}

SmallVector<Value> Windows::getIndices(TensorBuilder &b) const {
  SmallVector<Value> indices;
  for (int64_t dim : llvm::seq(getLeadingRank()))
    indices.push_back(b.iota(getShape(), dim));
  for (int64_t dim : llvm::seq(getSpatialRank()))
    indices.push_back(getPosition(b, dim));
  return indices;
}

Value Windows::read(TensorBuilder &b, Value tensor, Value filler) const {
  Value padded = tensor;
  for (int64_t dim : llvm::seq(getSpatialRank()))
    padded = b.pad(padded, getLeadingRank() + dim, padding[dim],
                   getPaddingAfter(dim), filler);
  // Each element is read many times, which should not test for the margin.
  if (padded != tensor)
    padded = MaterializeOp::create(b, padded);
  return b.gather(padded, getIndices(b));
}

Value Windows::reduce(TensorBuilder &b, BinaryKind kind, Value tensor,
                      Value neutral) const {
  // One thread takes a pool's window, and many may share a reduction.
  constexpr int64_t kMaxWindow = 256;
  if (IndexExpr::product(kernel).getConstant().value_or(INT64_MAX) > kMaxWindow)
    return b.reduce(kind, read(b, tensor, neutral), getKernelDims());
  auto extend = [&](ArrayRef<int64_t> list, int64_t leading) {
    SmallVector<int64_t> all(getLeadingRank(), leading);
    llvm::append_range(all, list);
    return all;
  };
  auto window = llvm::map_to_vector(kernel, [](const IndexExpr &size) {
    return size.getConstant().value_or(1);
  });
  Shape shape(ArrayRef(input).drop_back(kernel.size()));
  shape.append(result);
  return PoolOp::create(b, getTensorType(shape, getElementTypeOrSelf(tensor)),
                        kind, tensor, extend(window, 1), extend(stride, 1),
                        extend(padding, 0), extend(dilation, 1));
}

Value Windows::accumulate(TensorBuilder &b, Value updates) const {
  Shape padded = input;
  for (int64_t dim : llvm::seq(getSpatialRank()))
    padded[getLeadingRank() + dim] =
        input[getLeadingRank() + dim] + padding[dim] + getPaddingAfter(dim);
  Value zeros = b.full(padded, getElementTypeOrSelf(updates), 0.0);
  Value sums = b.scatter(updates, zeros, getIndices(b), BinaryKind::Add);
  for (int64_t dim : llvm::seq(getSpatialRank()))
    sums = b.slice(sums, getLeadingRank() + dim, padding[dim],
                   input[getLeadingRank() + dim]);
  return sums;
}
