//===- Attention.cpp - What passes know of an attention op ----------------===//

#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

using namespace mlir;
using namespace graft;

Value graft::getScores(TensorBuilder &b, AttentionOpInterface op) {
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

Value graft::applyDropout(TensorBuilder &b, AttentionOpInterface op,
                          Value weights) {
  Value factors = op.getDropout();
  return factors ? b.binary(BinaryKind::Mul, weights, factors) : weights;
}

std::pair<Value, Value> graft::getScoreGradient(TensorBuilder &b,
                                                AttentionGradientOp op) {
  int64_t last = getRank(op.getQuery()) - 1;
  Formula scores(b, getScores(b, op));
  Formula weights =
      (scores - b.unsqueeze(op.getLogSumExp(), last)).apply(UnaryKind::Exp);
  Value gradient = b.widen(op.getGradient());
  Value ofWeights = b.matmul(gradient, b.transpose(b.widen(op.getValue())));
  Formula kept(b, applyDropout(b, op, ofWeights));
  return {weights, weights * (kept - b.unsqueeze(op.getOffset(), last))};
}

SmallVector<Value> graft::expandGradient(TensorBuilder &b,
                                         AttentionGradientOp op) {
  auto [weights, ofScores] = getScoreGradient(b, op);
  Value ofProducts = Formula(b, ofScores) * op.getScale().convertToDouble();
  auto addUp = [&](Value shares, Value rows) {
    shares = op.isOfKeys() ? b.transpose(shares) : shares;
    return b.matmul(shares, b.widen(rows));
  };
  SmallVector<Value> results{addUp(ofProducts, op.getOthers()[0])};
  if (op.isOfKeys())
    results.push_back(addUp(applyDropout(b, op, weights), op.getGradient()));
  return results;
}
