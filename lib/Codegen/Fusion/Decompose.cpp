//===- Decompose.cpp - Spell composite ops out ----------------------------===//

#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/Windows.h"

#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_DECOMPOSE
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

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

/// Each group's weights times a matrix that has a column for each window.
static Value decompose(TensorBuilder &b, ConvolutionOp op) {
  Shape weight = getShape(op.getWeight()), result = getShape(op.getType());
  Windows windows{getShape(op.getInput()),
                  Shape(ArrayRef(weight).drop_front(2)),
                  Shape(ArrayRef(result).drop_front(2)),
                  llvm::to_vector(op.getStride()),
                  llvm::to_vector(op.getPadding()),
                  llvm::to_vector(op.getDilation())};
  Value columns = windows.read(b, op.getInput(),
                               b.full({}, op.getType().getElementType(), 0.0));

  int64_t groups = op.getGroupsAttr().getInt();
  IndexExpr depth = IndexExpr::product(ArrayRef(weight).drop_front());
  IndexExpr positions = IndexExpr::product(ArrayRef(result).drop_front(2));
  Shape filters{result[0], groups, weight[0].floorDiv(groups), depth};
  Value lhs = b.broadcast(
      b.reshape(op.getWeight(), ArrayRef(filters).drop_front()), filters);
  lhs = b.widen(lhs);
  Value product = b.matmul(
      lhs, b.widen(b.reshape(columns, {result[0], groups, depth, positions})));
  if (op.getBias())
    product =
        b.binary(Binary::Add, product,
                 b.widen(b.reshape(op.getBias(), {groups, filters[2], 1})));
  return b.reshape(product, result);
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
  Value centred =
      b.binary(Binary::Sub, input, b.centreKeeping(op.getInput(), last));
  Value variance = b.meanKeeping(b.binary(Binary::Mul, centred, centred), last);
  Value scale =
      b.unary(UnaryKind::Rsqrt, b.binary(Binary::Add, variance,
                                         op.getEpsilon().convertToDouble()));
  Value result = b.binary(Binary::Mul, centred, scale);
  result = b.binary(Binary::Mul, result, b.widen(op.getWeight()));
  return b.binary(Binary::Add, result, b.widen(op.getBias()));
}

static Value decompose(TensorBuilder &b, RmsNormOp op) {
  Formula input(b, b.widen(op.getInput()));
  Formula mean(b, b.meanKeeping(input * input, getRank(input) - 1));
  Formula result =
      input *
      (mean + op.getEpsilon().convertToDouble()).apply(UnaryKind::Rsqrt);
  return op.getWeight() ? result * b.widen(op.getWeight()) : result;
}

static Value getLogSum(TensorBuilder &b, Value scores) {
  int64_t last = getRank(scores) - 1;
  Formula peak(b, b.reduceKeeping(Binary::Max, scores, last));
  peak = peak.where(peak != -kInfinity, 0.0);
  Formula weights = (Formula(b, scores) - peak).apply(UnaryKind::Exp);
  return peak +
         b.unary(UnaryKind::Log, b.reduceKeeping(Binary::Add, weights, last));
}

static void decompose(AttentionOp op) {
  TensorBuilder b(op);
  Value scores = getScores(b, op);
  int64_t last = getRank(scores) - 1;
  Value weights = applyDropout(b, op, softmax(b, scores, last, /*safe=*/true));
  Value result = b.matmul(weights, b.widen(b.repeatEach(op.getValue(), last - 2,
                                                        op.getGroupSize())));
  op.getResult().replaceAllUsesWith(
      b.convert(result, op.getType().getElementType()));
  if (Value logarithm = op.getLogSumExp())
    logarithm.replaceAllUsesWith(
        b.reshape(getLogSum(b, scores), getShape(logarithm)));
  op.erase();
}

/// Emitters know the log-sum-exp only as a second result.
static AttentionOp separateLogSum(AttentionOp op) {
  TensorBuilder b(op);
  Shape shape = getShape(op.getType());
  shape.back() = shape.back() - 1;
  Type element = op.getType().getElementType();
  auto apart = AttentionOp::create(
      b, getTensorType(shape, element), op.inferLogSumExpType(), op.getQuery(),
      op.getKey(), op.getValue(), op.getLimits(), op.getDropout(),
      op.getScale(), op.getCausal());
  int64_t last = getRank(op.getQuery()) - 1;
  Value column = b.unsqueeze(b.convert(apart.getLogSumExp(), element), last);
  op.getResult().replaceAllUsesWith(
      b.concat({apart.getResult(), column}, last));
  if (Value logarithm = op.getLogSumExp())
    logarithm.replaceAllUsesWith(apart.getLogSumExp());
  op.erase();
  return apart;
}

static void completeSort(TensorBuilder &b, ArgsortOp op) {
  // A GPU sorts a row this short in less time than it selects from it.
  constexpr int64_t kShortRow = 1024;
  if (isForGpu(op) &&
      SymbolRanges(op->getParentOfType<func::FuncOp>())
              .getHint(getShape(op.getInput()).back()) > kShortRow)
    return;
  Type whole = getTensorType(getShape(op.getInput()), b.getI64Type());
  if (whole == op.getType())
    return;
  op.replaceAllUsesWith(
      b.slice(ArgsortOp::create(b, whole, op.getInput(), op.getDescending()),
              getRank(op) - 1, 0, getShape(op.getType()).back()));
}

namespace {
struct Decompose : graft::impl::DecomposeBase<Decompose> {
  using Base::Base;

  bool keeps(AttentionOpInterface op) const {
    return (keepAttention && prefersCpuAttention(op)) ||
           (keepGpuAttention && suitsGpuAttention(op));
  }

  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    getOperation().walk([&](Operation *op) {
      op->removeAttr(attr::kId);
      op->removeAttr(attr::kVerdicts);
      if (auto attention = dyn_cast<AttentionOp>(op)) {
        if (attention.getLogSum())
          attention = separateLogSum(attention);
        if (!keeps(attention))
          decompose(attention);
        return;
      }
      TensorBuilder builder(op);
      if (auto gradient = dyn_cast<AttentionGradientOp>(op);
          gradient && !keeps(gradient)) {
        gradient.replaceAllUsesWith(expandGradient(builder, gradient));
        return gradient.erase();
      }
      if (auto sort = dyn_cast<ArgsortOp>(op); sort && !keepPartialSorts)
        completeSort(builder, sort);
      TypeSwitch<Operation *>(op)
          .Case<LinearOp, ConvolutionOp, SoftmaxOp, LayerNormOp, RmsNormOp>(
              [&](auto whole) {
                whole.replaceAllUsesWith(
                    builder.convert(decompose(builder, whole),
                                    whole.getType().getElementType()));
                whole.erase();
              });
    });
  }
};
} // namespace
