//===- Transformer.cpp - Rules for PyTorch's fused transformer layers -----===//
//
// In inference, nn.MultiheadAttention and nn.TransformerEncoderLayer each call
// one operator.
//
//===----------------------------------------------------------------------===//

#include "AtenCall.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"

using namespace mlir;
using namespace graft;

/// Which keys each query sees, or null. Any element of the argument 'mask' that
/// is not zero hides its key, a float too.
static Value getVisibleKeys(AtenCall &call) {
  constexpr int64_t kPaddingMask = 1;
  if (!call.has("mask"))
    return {};
  Value visible = ~call.tensor("mask", 2).to(call.getI1Type());
  Shape shape = getShape(visible);
  if (shape.size() == 2 && call.constant("mask_type") == kPaddingMask)
    return call.reshape(visible, {shape[0], 1, 1, shape[1]});
  return visible;
}

namespace {
struct MultiheadAttention {
  /// Each input is `[batch, length, features]`.
  MultiheadAttention(AtenCall &call, ArrayRef<Value> inputs, int64_t heads);

  /// A query that sees no key gives NaN, as it does in PyTorch's operator.
  Formula getResult() const;
  Value getWeights() const;

  AtenCall &call;
  Value visible;
  mutable AttentionOp op;
};
} // namespace

MultiheadAttention::MultiheadAttention(AtenCall &call, ArrayRef<Value> inputs,
                                       int64_t heads)
    : call(call), visible(getVisibleKeys(call)) {
  int64_t width = call.constant("embed_dim"), depth = width / heads;
  Value weight = call.tensor("qkv_weight", 2),
        bias = call.tensor("qkv_bias", 1);
  SmallVector<Value> parts;
  for (Value input : inputs) {
    auto first = static_cast<int64_t>(parts.size()) * width;
    Value part = call.linear(input, call.slice(weight, 0, first, width),
                             call.slice(bias, 0, first, width));
    Shape shape = getShape(input);
    parts.push_back(call.transpose(
        call.reshape(part, {shape[0], shape[1], heads, depth}), 1, 2));
  }
  Shape scores = getShape(parts[0]);
  scores.back() = getShape(inputs[1])[1];
  op = AttentionOp::create(call, parts[0].getType(), Type(), parts[0], parts[1],
                           parts[2],
                           visible ? call.broadcast(visible, scores) : Value(),
                           APFloat(1 / std::sqrt(std::max<int64_t>(depth, 1))));
}

Formula MultiheadAttention::getResult() const {
  Formula heads = call.of(op.getResult());
  if (visible)
    heads = heads.where(
        call.reduceKeeping(BinaryKind::Max, visible, getRank(visible) - 1),
        std::numeric_limits<double>::quiet_NaN());
  Shape shape = getShape(heads);
  Value joined = call.reshape(call.transpose(heads, 1, 2),
                              {shape[0], shape[2], shape[1] * shape[3]});
  return call.of(call.linear(joined, call.tensor("proj_weight", 2),
                             call.tensor("proj_bias", 1)));
}

Value MultiheadAttention::getWeights() const {
  Value scores = getScores(call, op);
  return SoftmaxOp::create(call, scores.getType(), scores, getRank(scores) - 1);
}

/// Declines the call unless the argument is a batch of sequences. Tracing does
/// not tie their width to the layer's, so the guards of slices do.
static Value getSequences(AtenCall &call, StringRef name) {
  Value input = call.tensor(name, 3);
  if (getRank(input) != 3)
    return call.decline("its input is no batch of sequences");
  return getShape(input).back().getConstant()
             ? input
             : call.slice(input, 2, 0, call.constant("embed_dim"));
}

static Value multiheadAttention(AtenCall &call) {
  Value inputs[] = {getSequences(call, "query"), getSequences(call, "key"),
                    getSequences(call, "value")};
  int64_t heads = std::max<int64_t>(call.constant("num_head"), 1);
  if (call.isDeclined())
    return {};
  MultiheadAttention attention(call, inputs, heads);
  if (call.isResultUsed(1) && call.flag("need_weights")) {
    Value weights = attention.getWeights();
    call.give(1, call.flag("average_attn_weights")
                     ? call.meanKeeping(weights, 1)
                     : weights);
  } else {
    call.giveZerosFrom(1);
  }
  return attention.getResult();
}

static Value encoderLayer(AtenCall &call) {
  Formula x = call.of(getSequences(call, "src"));
  int64_t heads = std::max<int64_t>(call.constant("num_heads"), 1);
  if (call.isDeclined())
    return {};
  auto get = [&](StringRef name, int number) -> Value {
    return call.tensor((name + Twine(number)).str(), 1);
  };
  auto addResidual = [&](int number, function_ref<Value(Value)> block) {
    auto normalize = [&](Value rows) -> Value {
      return LayerNormOp::create(
          call, rows.getType(), rows, get("norm_weight_", number),
          get("norm_bias_", number), APFloat(call.number("eps", 1e-5)));
    };
    x = call.flag("norm_first") ? x + block(normalize(x))
                                : call.of(normalize(x + block(x)));
  };
  addResidual(1, [&](Value input) -> Value {
    return MultiheadAttention(call, {input, input, input}, heads).getResult();
  });
  addResidual(2, [&](Value input) {
    Value hidden = call.unary(
        call.flag("use_gelu") ? UnaryKind::Gelu : UnaryKind::Relu,
        call.linear(input, get("ffn_weight_", 1), get("ffn_bias_", 1)));
    return call.linear(hidden, get("ffn_weight_", 2), get("ffn_bias_", 2));
  });
  return call.slice(x, 2, 0, getShape(call.tensor("src")).back());
}

void graft::addTransformerRules(AtenRules &rules) {
  rules.add("_native_multi_head_attention", multiheadAttention);
  rules.add("_transformer_encoder_layer_fwd", encoderLayer);
}
