//===- Composites.cpp - Layers that linalg has no name for ----------------===//
//
// Unlike `graft-decompose`, this keeps softmax whole and adds no f64, which
// many targets lack.
//
//===----------------------------------------------------------------------===//

#include "Export.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/GroupedProduct.h"

using namespace mlir;
using namespace graft;

static Value expand(TensorBuilder &b, LinearOp op) {
  Shape from = getShape(op.getInput());
  Value rows =
      b.reshape(b.widen(op.getInput()),
                {IndexExpr::product(ArrayRef(from).drop_back()), from.back()});
  Formula result(b, b.matmul(rows, b.transpose(b.widen(op.getWeight()))));
  if (op.getBias())
    result = result + b.widen(op.getBias());
  return b.reshape(result, getShape(op.getType()));
}

static Formula normalize(TensorBuilder &b, Formula x, const APFloat &epsilon) {
  Formula power(b, b.meanKeeping(x * x, getRank(x) - 1));
  return x * (power + epsilon.convertToDouble()).apply(UnaryKind::Rsqrt);
}

static Value expand(TensorBuilder &b, LayerNormOp op) {
  Formula x(b, b.widen(op.getInput()));
  x = normalize(b, x - b.meanKeeping(x, getRank(x) - 1), op.getEpsilon());
  return x * b.widen(op.getWeight()) + b.widen(op.getBias());
}

static Value expand(TensorBuilder &b, RmsNormOp op) {
  Formula x = normalize(b, {b, b.widen(op.getInput())}, op.getEpsilon());
  return op.getWeight() ? x * b.widen(op.getWeight()) : x;
}

/// Zeroes `result` where a whole line of `scores` along `dim` is hidden.
static Value clearHidden(TensorBuilder &b, Value result, Value scores,
                         int64_t dim) {
  Formula peak(b, b.reduceKeeping(BinaryKind::Max, scores, dim));
  return Formula(b, result).where(peak.isFloat() ? peak != -kInfinity : peak,
                                  0.0);
}

static Value buildSoftmax(TensorBuilder &b, Value input, int64_t dim) {
  return SoftmaxOp::create(b, input.getType(), input, dim);
}

static Value expand(TensorBuilder &b, SoftmaxOp op) {
  if (!op.getSafe())
    return {};
  Value x = b.widen(op.getInput());
  int64_t dim = op.getDimAttr().getInt();
  return clearHidden(b, buildSoftmax(b, x, dim), x, dim);
}

static Value expand(TensorBuilder &b, AttentionOp op) {
  Value scores = getScores(b, op);
  int64_t last = getRank(scores) - 1;
  Value values = b.repeatEach(op.getValue(), last - 2, op.getGroupSize());
  Value weights = applyDropout(b, op, buildSoftmax(b, scores, last));
  Value result = b.matmul(weights, b.widen(values));
  Value mask = op.getMask();
  if (op.getKeyRange() || (mask && op.getCausal()))
    return clearHidden(b, result, scores, last);
  if (!mask)
    return result;
  if (auto repeated = mask.getDefiningOp<BroadcastOp>();
      repeated && getRank(repeated.getInput()))
    mask = repeated.getInput();
  return clearHidden(b, result, mask, getRank(mask) - 1);
}

static Value expand(TensorBuilder &b, GroupedMatmulOp op) {
  return multiplyRowByRow(b, op);
}

void exporting::expandComposites(func::FuncOp function) {
  function.walk([](AttentionGradientOp op) {
    TensorBuilder b(op);
    op.replaceAllUsesWith(expandGradient(b, op));
    op.erase();
  });
  replaceEach<GroupedMatmulOp, LinearOp, LayerNormOp, RmsNormOp, SoftmaxOp,
              AttentionOp>(
      function, [](TensorBuilder &b, auto op) { return expand(b, op); });
}
