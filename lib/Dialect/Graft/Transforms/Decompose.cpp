//===- Decompose.cpp - Spell composite ops out ----------------------------===//

#include "graft/Dialect/Graft/Transforms/Passes.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_DECOMPOSE
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

static Value decompose(TensorBuilder &b, LinearOp op) {
  Shape shape = getShape(op.getInput());
  IndexExpr depth = shape.pop_back_val();
  Value rows = b.reshape(op.getInput(), {IndexExpr::product(shape), depth});
  rows = b.widen(rows);
  Value product = b.matmul(rows, b.widen(b.transpose(op.getWeight())));
  if (op.getBias())
    product = b.binary(Binary::Add, product, b.widen(op.getBias()));
  return b.reshape(product, getShape(op.getType()));
}

static Value softmax(TensorBuilder &b, Value input, int64_t dim, bool safe) {
  Value peak = b.reduceKeeping(Binary::Max, input, dim);
  Value weights = b.unary(UnaryKind::Exp, b.binary(Binary::Sub, input, peak));
  Value result = b.binary(Binary::Div, weights,
                          b.reduceKeeping(Binary::Add, weights, dim));
  if (!safe)
    return result;
  Value hidden = b.compare(Predicate::Eq, peak, -kInfinity);
  return b.select(hidden, b.full({}, getElementTypeOrSelf(input), 0.0), result);
}

static Value decompose(TensorBuilder &b, SoftmaxOp op) {
  return softmax(b, b.widen(op.getInput()), op.getDimAttr().getInt(),
                 op.getSafe());
}

static Value decompose(TensorBuilder &b, LayerNormOp op) {
  Value input = b.widen(op.getInput());
  int64_t last = getRank(input) - 1;
  Value centred = b.binary(Binary::Sub, input, b.meanKeeping(input, last));
  Value variance = b.meanKeeping(b.binary(Binary::Mul, centred, centred), last);
  Value scale =
      b.unary(UnaryKind::Rsqrt, b.binary(Binary::Add, variance,
                                         op.getEpsilon().convertToDouble()));
  Value result = b.binary(Binary::Mul, centred, scale);
  result = b.binary(Binary::Mul, result, b.widen(op.getWeight()));
  return b.binary(Binary::Add, result, b.widen(op.getBias()));
}

static Value decompose(TensorBuilder &b, AttentionOp op) {
  Value query = b.widen(op.getQuery());
  Value scores = b.matmul(query, b.widen(b.transpose(op.getKey())));
  scores = b.binary(Binary::Mul, scores, op.getScale().convertToDouble());
  if (Value mask = op.getMask()) {
    if (getElementTypeOrSelf(mask).isInteger(1)) {
      // Adding, as PyTorch does, lets a NaN through where selecting would not.
      Type element = getElementTypeOrSelf(scores);
      Value zero = b.full({}, element, 0.0);
      mask = b.select(mask, zero, b.full({}, element, -kInfinity));
    }
    scores = b.binary(Binary::Add, scores, b.widen(mask));
  }
  Value weights = softmax(b, scores, getRank(scores) - 1, /*safe=*/true);
  return b.matmul(weights, b.widen(op.getValue()));
}

bool graft::suitsAttentionEmitter(AttentionOp op) {
  constexpr int64_t kMaxHeadSize = 256;
  auto fits = [](Value tensor) {
    std::optional<int64_t> size = getShape(tensor).back().getConstant();
    return size && *size > 0 && *size <= kMaxHeadSize;
  };
  return fits(op.getQuery()) && fits(op.getValue()) &&
         getShape(op.getQuery()).end()[-2] != 1;
}

namespace {
struct Decompose : graft::impl::DecomposeBase<Decompose> {
  using Base::Base;

  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    for (Operation &op : llvm::make_early_inc_range(getOperation().getOps())) {
      auto attention = dyn_cast<AttentionOp>(op);
      if (keepAttention && attention && suitsAttentionEmitter(attention))
        continue;
      TensorBuilder builder(&op);
      TypeSwitch<Operation *>(&op)
          .Case<LinearOp, SoftmaxOp, LayerNormOp, AttentionOp>([&](auto whole) {
            whole.replaceAllUsesWith(builder.convert(
                decompose(builder, whole), whole.getType().getElementType()));
            whole.erase();
          });
    }
  }
};
} // namespace
