//===- Attention.cpp - What passes know of an attention op ----------------===//

#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

using namespace mlir;
using namespace graft;

static bool hasHeadsUpTo(AttentionOp op, int64_t most) {
  auto fits = [&](Value tensor) {
    std::optional<int64_t> size = getShape(tensor).back().getConstant();
    return size && *size > 0 && *size <= most;
  };
  return fits(op.getQuery()) && fits(op.getValue());
}

bool graft::suitsCpuAttention(AttentionOp op) {
  return hasHeadsUpTo(op, 256) && !op.getLogSum() &&
         getShape(op.getQuery()).end()[-2] != 1;
}

bool graft::hasFewQueries(AttentionOp op) {
  return getShape(op.getQuery()).end()[-2].getConstant().value_or(INT64_MAX) <=
         4;
}

bool graft::suitsGpuAttention(AttentionOp op) {
  if (IndexExpr::product(getShape(op.getType())) == 0)
    return false;
  return hasFewQueries(op)
             ? hasHeadsUpTo(op, 256)
             : hasHeadsUpTo(op, 128) && !op.getType().getElementType().isF64();
}

Value graft::getScores(TensorBuilder &b, AttentionOp op) {
  Value query = b.widen(op.getQuery());
  Value key = b.transpose(
      b.repeatEach(op.getKey(), getRank(query) - 3, op.getGroupSize()));
  Formula scores(b, b.matmul(query, b.widen(key)));
  scores = scores * op.getScale().convertToDouble();
  // Adding, as PyTorch does, lets a NaN through where selecting would not.
  auto hide = [&](Value visible) {
    return scores + scores.like(0).where(visible, -kInfinity);
  };
  if (Value mask = op.getMask())
    scores = getElementTypeOrSelf(mask).isInteger(1) ? hide(mask)
                                                     : scores + b.widen(mask);
  if (!op.getCausal())
    return scores;
  Shape square(ArrayRef(getShape(scores)).take_back(2));
  Formula keys(b, b.iota(square, 1));
  return hide(keys <= b.iota(square, 0));
}
