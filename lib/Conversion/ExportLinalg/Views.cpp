//===- Views.cpp - The ops that only move or repeat elements --------------===//

#include "Export.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace graft;
using namespace graft::exporting;

using Groups = SmallVector<ReassociationIndices>;

/// Cuts both shapes into the shortest runs that have equally many elements.
/// With rank zero on either side there are none.
static std::pair<Groups, Groups> findRuns(ArrayRef<IndexExpr> from,
                                          ArrayRef<IndexExpr> to) {
  Groups collapsed, expanded;
  int64_t fromStart = 0, toStart = 0;
  auto cut = [&](int64_t fromEnd, int64_t toEnd) {
    collapsed.emplace_back(llvm::to_vector(llvm::seq(fromStart, fromEnd)));
    expanded.emplace_back(llvm::to_vector(llvm::seq(toStart, toEnd)));
    fromStart = fromEnd;
    toStart = toEnd;
  };
  auto fromRank = static_cast<int64_t>(from.size());
  auto toRank = static_cast<int64_t>(to.size());
  for (int64_t fromEnd = 1; fromEnd < fromRank; ++fromEnd)
    for (int64_t toEnd = toStart + 1; toEnd < toRank; ++toEnd)
      if (IndexExpr::product(from.take_front(fromEnd)) ==
          IndexExpr::product(to.take_front(toEnd))) {
        cut(fromEnd, toEnd);
        break;
      }
  if (fromRank && toRank)
    cut(fromRank, toRank);
  return {collapsed, expanded};
}

static Value buildReshape(TensorBuilder &b, Value x, ArrayRef<IndexExpr> to) {
  Type element = getElementTypeOrSelf(x), type = getTensorType(to, element);
  if (IndexExpr::product(to) == 0)
    return buildEmpty(b, type);
  auto merge = [&](ArrayRef<IndexExpr> shape, const Groups &groups) {
    Shape merged;
    for (const ReassociationIndices &group : groups)
      merged.push_back(IndexExpr::product(shape.slice(group[0], group.size())));
    return getTensorType(merged, element);
  };
  Shape from = getShape(x);
  auto [collapsed, expanded] = findRuns(from, to);
  if (collapsed.size() < from.size())
    x = tensor::CollapseShapeOp::create(b, merge(from, collapsed), x,
                                        collapsed);
  // A guard may be what makes two sizes equal.
  if (Type merged = merge(to, expanded); merged != x.getType())
    x = tensor::CastOp::create(b, merged, x);
  if (expanded.size() < to.size())
    x = tensor::ExpandShapeOp::create(b, type, x, expanded, buildSizes(b, to));
  return x;
}

static Value lower(TensorBuilder &b, ReshapeOp op) {
  return buildReshape(b, op.getInput(), getShape(op.getType()));
}

static Value lower(TensorBuilder &b, PermuteOp op) {
  if (!getRank(op))
    return op.getInput();
  return linalg::TransposeOp::create(b, op.getInput(),
                                     buildEmpty(b, op.getType()), op.getOrder())
      ->getResult(0);
}

static Value lower(TensorBuilder &b, BroadcastOp op) {
  Shape from = getShape(op.getInput()), to = getShape(op.getType()), kept;
  size_t leading = to.size() - from.size();
  SmallVector<int64_t> added;
  for (auto [dim, size] : llvm::enumerate(to)) {
    if (dim >= leading && from[dim - leading] == size)
      kept.push_back(size);
    else
      added.push_back(static_cast<int64_t>(dim));
  }
  if (added.empty())
    return op.getInput();
  Value input = buildReshape(b, op.getInput(), kept);
  return linalg::BroadcastOp::create(b, input, buildEmpty(b, op.getType()),
                                     added)
      ->getResult(0);
}

static Value lower(TensorBuilder &b, SliceOp op) {
  Shape sizes = getShape(op.getType());
  if (IndexExpr::product(sizes) == 0)
    return buildEmpty(b, op.getType());
  Shape offsets(sizes.size()), steps(sizes.size(), 1);
  offsets[op.getDim()] = op.getStart().getValue();
  steps[op.getDim()] = op.getStepAttr().getInt();
  SmallVector<OpFoldResult> starts = buildSizes(b, offsets);
  return tensor::ExtractSliceOp::create(b, op.getType(), op.getInput(), starts,
                                        buildSizes(b, sizes),
                                        buildSizes(b, steps));
}

static Value lower(TensorBuilder &b, ConcatOp op) {
  return tensor::ConcatOp::create(b, op.getType(), op.getDim(), op.getInputs());
}

static Value lower(TensorBuilder &, MaterializeOp op) { return op.getInput(); }

static Value lower(TensorBuilder &b, FullOp op) {
  Value value;
  if (auto size = dyn_cast<SizeAttr>(op.getValue()))
    value =
        buildCast(b, SizeOp::create(b, size), op.getType().getElementType());
  else
    value = arith::ConstantOp::create(b, cast<TypedAttr>(op.getValue()));
  return linalg::FillOp::create(b, value, buildEmpty(b, op.getType()))
      .getResult(0);
}

void exporting::lowerViews(func::FuncOp function) {
  replaceEach<ReshapeOp, PermuteOp, BroadcastOp, SliceOp, ConcatOp,
              MaterializeOp, FullOp>(
      function, [](TensorBuilder &b, auto op) { return lower(b, op); });
}
