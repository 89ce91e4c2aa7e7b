//===- Attention.cpp - What passes know of an attention op ----------------===//

#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

using namespace mlir;
using namespace graft;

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
  if (Value range = op.getKeyRange()) {
    int64_t last = getRank(range) - 1;
    Formula keys(b,
                 b.convert(b.iota(getShape(scores).back(), 0), b.getI32Type()));
    scores = scores.where((keys >= b.slice(range, last, 0, 1)) &
                              (keys < b.slice(range, last, 1, 1)),
                          -kInfinity);
  }
  if (!op.getCausal())
    return scores;
  Shape square(ArrayRef(getShape(scores)).take_back(2));
  Formula keys(b, b.iota(square, 1));
  return hide(keys <= b.iota(square, 0));
}
