//===- Attention.cpp - Rules for attention and its gradients --------------===//

#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "Draws.h"

using namespace mlir;
using namespace graft;

/// Gives a tensor the leading sizes `batch`, repeating grouped heads.
static Value matchHeads(AtenCall &call, Value tensor,
                        ArrayRef<IndexExpr> batch) {
  Shape shape = getShape(tensor), wanted(batch);
  wanted.append(shape.end() - 2, shape.end());
  if (shape.size() > 2 && !batch.empty()) {
    int64_t heads = getRank(tensor) - 3;
    if (shape[heads] != 1 && shape[heads] != batch.back() &&
        batch.back().isMultipleOf(shape[heads]))
      tensor =
          call.repeatEach(tensor, heads, batch.back().floorDiv(shape[heads]));
  }
  return call.broadcast(tensor, wanted);
}

namespace {
/// The corner of the scores at which a causal mask's diagonal is anchored.
enum class Corner : uint8_t { UpperLeft, LowerRight };
} // namespace

/// The op's scale is a constant, so one that follows from a dynamic size
/// multiplies the queries, and with that their gradient.
static Value applyDynamicScale(AtenCall &call, Value tensor) {
  Formula rows = call.of(tensor);
  IndexExpr depth = getShape(tensor).back();
  return depth.getConstant() || call.has("scale")
             ? rows
             : rows * rows.like(depth).apply(UnaryKind::Rsqrt);
}

/// Null if the call is declined. The result has the shape `shape`.
static AttentionOp buildAttention(AtenCall &call, const Shape &shape,
                                  Corner corner, bool givesLogSumExp = false) {
  Value query = call.tensor("query", 2), key = call.tensor("key", 2);
  Value value = call.tensor("value", 2);
  std::optional<int64_t> depth = getShape(query).back().getConstant();
  double rate = call.number("dropout_p", 0);
  // PyTorch's kernels save their generator's state in forms of their own.
  bool mayDraw = call.draws && call.getNumResults() == 1;
  if (rate != 0 && !call.has("seed") && !mayDraw)
    call.decline("it drops out at random");
  if (shape.size() < 2)
    call.decline("its result is no matrix");
  if (call.isDeclined())
    return {};
  query = applyDynamicScale(call, query);
  ArrayRef<IndexExpr> batch = ArrayRef(shape).drop_back(2);
  // Tracing does not tie the lengths of keys and values, which may be two
  // symbols. The guards of slices to the greater one hold only if they agree.
  IndexExpr keys = getShape(key).end()[-2], values = getShape(value).end()[-2];
  auto fit = [&, length = IndexExpr::max(keys, values)](Value tensor,
                                                        int64_t dim) {
    return (keys - values).getConstant()
               ? tensor
               : call.slice(tensor, getRank(tensor) + dim, 0, length);
  };
  key = fit(key, -2);
  value = fit(value, -2);
  Shape scores = shape;
  scores.back() = getShape(key).end()[-2];
  double scale = call.number(
      "scale", 1 / std::sqrt(std::max<int64_t>(depth.value_or(1), 1)));
  query = matchHeads(call, query, batch);
  key = matchHeads(call, key, batch);
  value = matchHeads(call, value, batch);
  Type element = getElementTypeOrSelf(query);
  Value mask;
  if (StringRef name = call.has("attn_bias") ? "attn_bias" : "attn_mask";
      call.has(name)) {
    Formula given = call.tensor(name);
    mask = given.isFloat() && given.getElement() != element
               ? given.to(getComputeType(element))
               : given;
    if (getRank(mask) && getShape(mask).back() == keys && keys != 1)
      mask = fit(mask, -1);
    mask = call.broadcast(mask, scores);
  }
  bool isCausal = call.flag("is_causal");
  Shape square(ArrayRef(scores).take_back(2));
  if (isCausal && corner == Corner::LowerRight && square[0] != square[1]) {
    Formula last = call.of(call.iota(square, 0)) + (square[1] - square[0]);
    mask = call.broadcast(last >= call.iota(square, 1), scores);
    isCausal = false;
  }
  Value dropout;
  if (rate != 0) {
    Value seed = call.has("seed") ? call.operand("seed", call.getI64Type())
                                  : call.draws->draw(call, {});
    dropout = getDropoutFactors(getKept(call, seed, scores, rate),
                                getComputeType(element), rate);
  }
  Type logSumExp = givesLogSumExp ? getTensorType(ArrayRef(shape).drop_back(),
                                                  getComputeType(element))
                                  : nullptr;
  auto op =
      AttentionOp::create(call, getTensorType(shape, element), logSumExp, query,
                          key, value, mask, APFloat(scale), isCausal, dropout);
  // What follows reads its operands, which must be sound.
  bool fits = llvm::all_of(op->getOperands(), [&](Value operand) {
    return getShape(operand).size() == shape.size();
  });
  if (!fits)
    call.decline("its tensors differ in rank");
  return fits ? op : AttentionOp();
}

static Value attention(AtenCall &call, Corner corner) {
  AttentionOp op =
      buildAttention(call, call.getResultShape(), corner, call.isResultUsed(1));
  if (!op)
    return {};
  call.giveZerosFrom(2);
  if (!op.getLogSumExp())
    return op.getResult();
  Formula logarithm = call.of(op.getLogSumExp());
  logarithm = logarithm.where(logarithm != -kInfinity, 0);
  // One of PyTorch's kernels pads the queries to a multiple of its tile.
  Shape saved = call.getResultShape(1);
  int64_t last = getRank(logarithm) - 1;
  if (saved.size() < getShape(logarithm).size())
    return call.decline("its statistics have the wrong rank");
  IndexExpr spare = saved[last] - getShape(logarithm)[last];
  call.give(1, call.pad(logarithm, last, 0, spare, logarithm.like(kInfinity)));
  return op.getResult();
}

/// Sums what `matchHeads` or a broadcast repeated, to give a result.
static Value sumToResult(AtenCall &call, Value gradient, unsigned result) {
  Shape shape = call.getResultShape(result), split;
  SmallVector<int64_t> repeats;
  Shape whole = getShape(gradient);
  shape.insert(shape.begin(),
               whole.size() - std::min(whole.size(), shape.size()),
               IndexExpr(1));
  for (auto [size, wanted] : llvm::zip(whole, shape)) {
    split.push_back(wanted);
    if (size != wanted) {
      repeats.push_back(static_cast<int64_t>(split.size()));
      split.push_back(size.floorDiv(wanted));
    }
  }
  return call.reduce(BinaryKind::Add, call.reshape(gradient, split), repeats);
}

/// The saved one, without the padding or the last size of one that it may have.
static Value getLogSumExp(AtenCall &call, RankedTensorType type) {
  Value saved = call.operand("logsumexp", type.getElementType());
  if (getRank(saved) < type.getRank())
    return call.decline("its statistics have the wrong rank");
  saved =
      call.reshape(saved, ArrayRef(getShape(saved)).take_front(type.getRank()));
  return call.slice(saved, type.getRank() - 1, 0, getShape(type).back());
}

static Value attentionBackward(AtenCall &call, Corner corner) {
  Value gradient =
      call.tensor(call.has("grad_out") ? "grad_out" : "grad_out_", 2);
  AttentionOp op = buildAttention(call, getShape(gradient), corner);
  Value logSumExp = op ? getLogSumExp(call, op.inferLogSumExpType()) : Value();
  if (!logSumExp)
    return {};
  Type wide = getElementTypeOrSelf(logSumExp);
  Value offset = call.reduce(BinaryKind::Add,
                             call.operand("out", wide) * call.widen(gradient),
                             getRank(gradient) - 1);
  auto build = [&](ArrayRef<Value> inputs) {
    auto types = llvm::map_to_vector(inputs, [&](Value input) -> Type {
      return getTensorType(getShape(input), wide);
    });
    return AttentionGradientOp::create(call, types, op.getQuery(), op.getKey(),
                                       op.getValue(), gradient, logSumExp,
                                       offset, op.getLimits(), op.getDropout(),
                                       op.getScale(), op.getCausal());
  };
  AttentionGradientOp ofQuery = build({op.getQuery()});
  AttentionGradientOp ofKeys = build({op.getKey(), op.getValue()});
  SmallVector<Value> gradients{applyDynamicScale(call, ofQuery.getResult(0)),
                               ofKeys.getResult(0), ofKeys.getResult(1)};
  if (call.isResultUsed(3))
    gradients.push_back(getScoreGradient(call, ofQuery).second);
  for (unsigned result : llvm::seq<unsigned>(1, gradients.size()))
    if (call.isResultUsed(result))
      call.give(result, sumToResult(call, gradients[result], result));
  return call.isResultUsed(0) ? call.finish(sumToResult(call, gradients[0], 0))
                              : Value();
}

void graft::addAttentionRules(AtenRules &rules) {
  rules["graft.attention.default"] = [](AtenCall &call) {
    return attention(call, Corner::UpperLeft);
  };
  rules["graft.attention_backward.default"] = [](AtenCall &call) {
    return attentionBackward(call, Corner::UpperLeft);
  };
  rules.add("scaled_dot_product_attention",
            [](AtenCall &call) { return attention(call, Corner::UpperLeft); });
  for (StringRef kernel : {"flash_attention_for_cpu", "flash_attention",
                           "efficient_attention", "cudnn_attention"}) {
    // That one takes no mask beside its causal one.
    Corner corner =
        kernel == "flash_attention" ? Corner::LowerRight : Corner::UpperLeft;
    rules.add(("_scaled_dot_product_" + kernel).str(),
              [=](AtenCall &call) { return attention(call, corner); });
    rules.add(("_scaled_dot_product_" + kernel + "_backward").str(),
              [=](AtenCall &call) { return attentionBackward(call, corner); });
  }
}
