//===- Selection.cpp - The elements that an indexing operator means -------===//

#include "Selection.h"

using namespace mlir;
using namespace graft;

Selection graft::selectAdvanced(AtenCall &call, Value source,
                                SmallVector<Value> indices) {
  Shape from = getShape(source);
  if (indices.size() > from.size())
    call.decline("it has more indices than dimensions");
  indices.resize(from.size());
  SmallVector<Value> given;
  SmallVector<int64_t> indexedDims;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    if (index) {
      given.push_back(index);
      indexedDims.push_back(static_cast<int64_t>(dim));
    }
  }
  // The joint shape replaces adjacent dimensions, and otherwise comes first.
  Shape joint = getBroadcastShape(given);
  bool adjacent = !given.empty() && indexedDims.back() - indexedDims.front() ==
                                        static_cast<int64_t>(given.size()) - 1;
  int64_t jointAt = adjacent ? indexedDims.front() : 0;
  Selection selection;
  for (auto [size, index] : llvm::zip(from, indices))
    if (!index)
      selection.shape.push_back(size);
  size_t trailing = selection.shape.size() - jointAt;
  selection.shape.insert(selection.shape.begin() + jointAt, joint.begin(),
                         joint.end());

  int64_t kept = 0;
  for (Value index : indices) {
    if (index) {
      Shape shape = getShape(index);
      shape.append(trailing, 1);
      selection.indices.push_back(call.broadcast(
          call.reshape(Value(call.indices(index)), shape), selection.shape));
      continue;
    }
    auto skipped = static_cast<int64_t>(kept < jointAt ? 0 : joint.size());
    selection.indices.push_back(call.iota(selection.shape, kept++ + skipped));
  }
  return selection;
}

Selection graft::selectAlong(AtenCall &call, Value index, int64_t dim) {
  Selection selection{getShape(index), {}};
  for (int64_t other : llvm::seq(getRank(index)))
    selection.indices.push_back(other == dim
                                    ? Value(call.indices(index))
                                    : call.iota(selection.shape, other));
  return selection;
}

Selection graft::selectRows(AtenCall &call, Value source) {
  SmallVector<Value> indices(call.dim("dim", getRank(source)));
  Value index = call.tensor("index");
  indices.push_back(call.reshape(index, IndexExpr::product(getShape(index))));
  return selectAdvanced(call, source, indices);
}

Selection graft::selectDiagonal(AtenCall &call, Value source,
                                const Shape &picked) {
  int64_t rank = getRank(source), offset = call.constant("offset");
  int64_t row = call.dim("dim1", rank), column = call.dim("dim2", rank);
  Selection selection{picked, {}};
  if (row == column || static_cast<int64_t>(picked.size()) != rank - 1) {
    call.decline("it names no diagonal");
    return selection;
  }
  Formula along = call.of(call.iota(picked, rank - 2));
  int64_t kept = 0;
  for (int64_t dim : llvm::seq(rank))
    selection.indices.push_back(
        dim == row || dim == column
            ? Value(along + std::max<int64_t>(dim == row ? -offset : offset, 0))
            : call.iota(picked, kept++));
  return selection;
}

Value graft::getIndexed(AtenCall &call, StringRef name) {
  Value tensor = call.tensor(name);
  return getRank(tensor) ? tensor : call.unsqueeze(tensor, 0);
}

std::optional<StridedView> graft::getStridedView(AtenCall &call) {
  Value tensor = call.tensor("self");
  Shape shape = getShape(tensor), strides = call.integers("self_stride");
  Shape sizes = call.integers("size"), steps = call.integers("stride");
  if (strides.size() != shape.size() || sizes.size() != steps.size())
    return std::nullopt;
  auto order = llvm::to_vector(llvm::seq(getRank(tensor)));
  llvm::sort(order, [&](int64_t lhs, int64_t rhs) {
    return std::pair(-call.ranges.getHint(strides[lhs]), lhs) <
           std::pair(-call.ranges.getHint(strides[rhs]), rhs);
  });
  IndexExpr count = 1;
  for (int64_t dim : llvm::reverse(order)) {
    if (shape[dim] != 1 && strides[dim] != count)
      return std::nullopt;
    count = count * shape[dim];
  }
  IndexExpr first =
      call.integer("storage_offset") - call.integer("self_offset");
  IndexExpr last = first;
  Formula position =
      call.of(call.broadcast(call.size(first, call.getI64Type()), sizes));
  for (auto [dim, size, step] : llvm::enumerate(sizes, steps)) {
    position =
        position + call.of(call.iota(sizes, static_cast<int64_t>(dim))) * step;
    last = last + (size - 1) * step;
  }
  // PyTorch's own operator can reach the rest of the caller's storage.
  if (IndexExpr::product(sizes) != 0 &&
      (call.ranges.getHint(first) < 0 ||
       call.ranges.getHint(count - last) <= 0))
    return std::nullopt;
  return StridedView{call.reshape(call.permute(tensor, order), count), position,
                     order};
}
