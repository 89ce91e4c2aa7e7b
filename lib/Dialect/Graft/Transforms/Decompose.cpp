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

/// Each group's weights times a matrix that has a column for each window.
static Value decompose(TensorBuilder &b, ConvolutionOp op) {
  Shape weight = getShape(op.getWeight()), result = getShape(op.getType());
  auto spatial = static_cast<int64_t>(op.getStride().size());
  Value padded = op.getInput();
  Type element = getElementTypeOrSelf(padded), i64 = b.getI64Type();
  // The windows are [n, c, kernel..., result...].
  Shape windows(ArrayRef(getShape(padded)).take_front(2));
  windows.append(weight.begin() + 2, weight.end());
  windows.append(result.begin() + 2, result.end());
  SmallVector<Value> indices{b.iota(windows, 0), b.iota(windows, 1)};
  for (int64_t dim : llvm::seq(spatial)) {
    Shape margin = getShape(padded);
    margin[dim + 2] = op.getPadding()[dim];
    Value zeros = b.full(margin, element, 0.0);
    padded = b.concat({zeros, padded, zeros}, dim + 2);
    auto scaled = [&](int64_t along, int64_t factor) {
      return b.binary(Binary::Mul, b.iota(windows, along), b.size(factor, i64));
    };
    Value offset = scaled(dim + 2, op.getDilation()[dim]);
    indices.push_back(b.binary(Binary::Add, offset,
                               scaled(dim + 2 + spatial, op.getStride()[dim])));
  }
  if (padded != op.getInput())
    padded = MaterializeOp::create(b, padded);
  Value columns = GatherOp::create(b, getTensorType(windows, element), padded,
                                   indices, false);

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
    getOperation().walk([&](Operation *op) {
      auto attention = dyn_cast<AttentionOp>(op);
      if (keepAttention && attention && suitsAttentionEmitter(attention))
        return;
      TensorBuilder builder(op);
      TypeSwitch<Operation *>(op)
          .Case<LinearOp, ConvolutionOp, SoftmaxOp, LayerNormOp, AttentionOp>(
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
