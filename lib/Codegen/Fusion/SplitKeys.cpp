//===- SplitKeys.cpp - Attention in parts of its keys ---------------------===//

#include "SplitKeys.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

using namespace mlir;
using namespace graft;

Value graft::dropRepeatedRows(TensorBuilder &b, Value limit) {
  Shape shape = getShape(limit);
  Source source = findSource(limit, getAnyIndex(shape));
  SymbolRanges ranges(
      b.getBlock()->getParent()->getParentOfType<func::FuncOp>());
  for (int64_t dim : llvm::seq(getRank(limit) - 1))
    if (!source.dependsOnVariable(dim) && ranges.isAtMost(1, shape[dim]))
      limit = b.slice(limit, dim, 0, 1);
  return limit;
}

bool graft::canSplitKeys(AttentionOp op) {
  return hasFewQueries(op) && !op.getCausal() && !op.getLogSum() &&
         !op.getLogSumExp() && getRank(op.getQuery()) >= 3;
}

/// Repeats a tensor for each part, along a new first dimension.
static Value repeat(TensorBuilder &b, Value tensor, int64_t parts) {
  Shape shape = getShape(tensor);
  shape.insert(shape.begin(), parts);
  return b.broadcast(tensor, shape);
}

static Value divideRange(TensorBuilder &b, AttentionOp op, int64_t parts,
                         int64_t unit) {
  Shape shape = getShape(op.getType());
  IndexExpr keys = getShape(op.getKey()).end()[-2];
  Type i32 = b.getI32Type();
  Formula first(b, b.size(0, i32)), end(b, b.size(keys, i32));
  if (Value range = op.getKeyRange()) {
    range = dropRepeatedRows(b, range);
    auto getEdge = [&](int64_t side) {
      return first.like(b.slice(range, getRank(range) - 1, side, 1))
          .apply(BinaryKind::Max, 0)
          .apply(BinaryKind::Min, keys);
    };
    first = getEdge(0);
    end = getEdge(1);
  }
  Shape pairs(shape.size() + 1, IndexExpr(1));
  pairs.front() = parts;
  pairs.back() = 2;
  Formula number(b, b.binary(BinaryKind::Add, b.iota(pairs, 0),
                             b.iota(pairs, getRank(op.getQuery()))));
  Formula length = (end - first + (parts * unit - 1)) / (parts * unit) * unit;
  // A row whose every score is huge stays in one part. Its logarithmic sums
  // would have no digits left to tell how much each part counts.
  if (Value mask = op.getMask(); mask && Formula(b, mask).isFloat()) {
    constexpr double kHuge = 1024;
    Formula peaks(b, b.reduceKeeping(BinaryKind::Max,
                                     b.widen(dropRepeatedRows(b, mask)),
                                     getRank(mask) - 1));
    length = length.where(peaks.apply(UnaryKind::Abs) < kHuge, end - first);
  }
  Formula edges = (first + number.to(i32) * length).apply(BinaryKind::Min, end);
  shape.back() = 2;
  shape.insert(shape.begin(), parts);
  return b.broadcast(MaterializeOp::create(b, edges), shape);
}

/// The softmax of the parts' logarithmic sums says how much each counts.
void graft::splitKeys(AttentionOp op, int64_t parts, int64_t unit) {
  TensorBuilder b(op);
  int64_t rank = getRank(op.getQuery());
  SmallVector<Value> inputs;
  for (Value input : op.getOperands().take_front(3))
    inputs.push_back(b.widen(repeat(b, input, parts)));
  SmallVector<Value> limits;
  if (Value mask = op.getMask())
    limits.push_back(b.widen(repeat(b, mask, parts)));
  limits.push_back(divideRange(b, op, parts, unit));
  Shape shape = getShape(op.getType());
  shape.insert(shape.begin(), parts);
  Type element = getElementTypeOrSelf(inputs.front());
  auto partial = AttentionOp::create(
      b, getTensorType(shape, element),
      getTensorType(ArrayRef(shape).drop_back(), element), inputs[0], inputs[1],
      inputs[2], limits, /*dropout=*/nullptr, op.getScale());

  Value sums = b.transpose(b.unsqueeze(partial.getLogSumExp(), rank), 0, rank);
  Formula shares(b, b.transpose(SoftmaxOp::create(b, sums.getType(), sums, rank,
                                                  /*safe=*/true),
                                0, rank));
  Value total =
      b.reduce(BinaryKind::Add, shares * Value(partial.getResult()), 0);
  op.getResult().replaceAllUsesWith(
      b.convert(total, op.getType().getElementType()));
  op.erase();
}
