//===- Normalization.cpp - Rules for softmax and normalizations -----------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// The argument 'self' with at least one dimension, and the argument 'dim'.
static std::pair<Value, int64_t> getLanes(AtenCall &call) {
  Value input = call.operand("self", call.getResultElement());
  return {getRank(input) ? input : call.unsqueeze(input, 0),
          call.dim("dim", getRank(input))};
}

static AtenRule softmax(bool safe) {
  return [=](AtenCall &call) {
    auto [input, dim] = getLanes(call);
    return call.finish(
        SoftmaxOp::create(call, input.getType(), input, dim, safe));
  };
}

static Value logSoftmax(AtenCall &call) {
  auto [narrow, dim] = getLanes(call);
  Formula input = call.of(call.widen(narrow));
  Formula shifted = input - call.reduceKeeping(BinaryKind::Max, input, dim);
  Value sum =
      call.reduceKeeping(BinaryKind::Add, shifted.apply(UnaryKind::Exp), dim);
  return call.finish(shifted - call.unary(UnaryKind::Log, sum));
}

/// The mean and the reciprocal deviation, which training saves.
static std::pair<Formula, Formula> getStatistics(AtenCall &call, Value tensor,
                                                 ArrayRef<int64_t> dims) {
  Formula input = call.of(call.widen(tensor));
  Formula mean = call.of(call.centreKeeping(tensor, dims)),
          centred = input - mean;
  Formula variance = call.of(call.meanKeeping(centred * centred, dims));
  return {mean, (variance + call.number("eps", 1e-5)).apply(UnaryKind::Rsqrt)};
}

/// The argument 'input', with the dimensions that are normalized made one.
static Value getRows(AtenCall &call) {
  size_t normalized = call.integers("normalized_shape").size();
  Value input = call.tensor("input", static_cast<int64_t>(normalized));
  Shape shape = getShape(input);
  IndexExpr width = IndexExpr::product(ArrayRef(shape).take_back(normalized));
  shape.pop_back_n(normalized);
  shape.push_back(width);
  return call.reshape(input, shape);
}

/// Half rows may have weights of f32, and are then normalized in that.
static Value matchWeights(AtenCall &call, Value rows) {
  for (StringRef name : {"weight", "bias"})
    if (call.has(name) &&
        call.tensor(name).getElement() != getElementTypeOrSelf(rows))
      return call.widen(rows);
  return rows;
}

static Value layerNorm(AtenCall &call) {
  Value rows = matchWeights(call, getRows(call));
  IndexExpr width = getShape(rows).back();
  Type element = getElementTypeOrSelf(rows);
  auto getVector = [&](StringRef name, double otherwise) {
    return call.has(name) ? call.reshape(call.operand(name, element), width)
                          : call.full(width, element, otherwise);
  };
  Value weight = getVector("weight", 1), bias = getVector("bias", 0);
  if (call.isResultUsed(1) || call.isResultUsed(2)) {
    auto [mean, scale] = getStatistics(call, rows, getRank(rows) - 1);
    call.give(1, mean);
    call.give(2, scale);
  }
  return call.finish(LayerNormOp::create(call, rows.getType(), rows, weight,
                                         bias,
                                         APFloat(call.number("eps", 1e-5))));
}

static Value rmsNorm(AtenCall &call) {
  Value rows = matchWeights(call, getRows(call));
  Formula wide = call.of(call.widen(rows));
  double epsilon = call.number(
      "eps", wide.getElement().isF64() ? std::numeric_limits<double>::epsilon()
                                       : std::numeric_limits<float>::epsilon());
  if (call.isResultUsed(1)) {
    Formula mean = call.of(call.meanKeeping(wide * wide, getRank(rows) - 1));
    call.give(1, (mean + epsilon).apply(UnaryKind::Rsqrt));
  }
  Value weight;
  if (call.has("weight"))
    weight = call.reshape(call.operand("weight", getElementTypeOrSelf(rows)),
                          getShape(rows).back());
  return call.finish(
      RmsNormOp::create(call, rows.getType(), rows, weight, APFloat(epsilon)));
}

/// An argument with an entry for each channel, to be broadcast over `input`.
static Formula getChannels(AtenCall &call, StringRef name, Value input) {
  Shape shape(getRank(input) - 1, IndexExpr(1));
  shape.front() = getShape(input)[1];
  return call.of(
      call.reshape(call.operand(name, getElementTypeOrSelf(input)), shape));
}

static Value groupNorm(AtenCall &call) {
  Value input = call.widen(call.tensor("input", 2));
  Shape shape = getShape(input);
  int64_t groups = std::max<int64_t>(call.constant("group"), 1);
  IndexExpr width = shape[1].floorDiv(groups) *
                    IndexExpr::product(ArrayRef(shape).drop_front(2));
  Formula rows = call.of(call.reshape(input, {shape[0], groups, width}));
  auto [mean, scale] = getStatistics(call, rows, 2);
  call.give(1, mean);
  call.give(2, scale);
  Shape channels(shape.size(), 1);
  channels[0] = shape[0];
  channels[1] = shape[1];
  auto spread = [&](Value statistic) {
    return call.reshape(
        call.repeatEach(statistic, 1, shape[1].floorDiv(groups)), channels);
  };
  Formula result = (call.of(input) - spread(mean)) * spread(scale);
  if (call.has("weight"))
    result = result * getChannels(call, "weight", input);
  return call.finish(
      call.has("bias") ? result + getChannels(call, "bias", input) : result);
}

static Value batchNorm(AtenCall &call) {
  if (call.flag("training"))
    return call.decline("it updates its running statistics in place");
  Formula input = call.of(call.widen(call.tensor("input", 2)));
  double epsilon = call.number(call.has("epsilon") ? "epsilon" : "eps", 1e-5);
  Formula scale = (getChannels(call, "running_var", input) + epsilon)
                      .apply(UnaryKind::Rsqrt);
  if (call.has("weight"))
    scale = scale * getChannels(call, "weight", input);
  Formula shift = -getChannels(call, "running_mean", input) * scale;
  if (call.has("bias"))
    shift = shift + getChannels(call, "bias", input);
  // Outside training, the statistics that are saved are empty or never read.
  call.giveZerosFrom(1);
  return call.finish(input * scale + shift);
}

/// The weight is `v * g / norm`, with a norm for each position along 'dim'.
static Value weightNormBackward(AtenCall &call) {
  Formula gradient = call.of(call.widen(call.tensor("grad_w", 1)));
  Type real = gradient.getElement();
  Formula direction = call.operand("saved_v", real);
  int64_t rank = getRank(gradient), dim = call.dim("dim", rank);
  Formula dot = call.of(call.reduceKeeping(
      BinaryKind::Add, gradient * direction,
      llvm::filter_to_vector(llvm::seq(rank),
                             [&](int64_t other) { return other != dim; })));
  auto getVector = [&](StringRef name) {
    return call.of(call.reshape(call.operand(name, real), getShape(dot)));
  };
  Formula norm = getVector("saved_norms"), length = getVector("saved_g");
  call.give(1, dot / norm);
  return call.finish((gradient - direction * (dot / (norm * norm))) *
                     (length / norm));
}

void graft::addNormalizationRules(AtenRules &rules) {
  rules.add("_weight_norm_interface_backward", weightNormBackward);
  rules.add("_softmax", softmax(/*safe=*/false));
  rules.add("_safe_softmax", softmax(/*safe=*/true));
  rules.add("_log_softmax", logSoftmax);
  rules.add("layer_norm native_layer_norm", layerNorm);
  rules.add("_fused_rms_norm", rmsNorm);
  rules.add("native_group_norm", groupNorm);
  rules.add("_native_batch_norm_legit_no_training _batch_norm_no_update "
            "cudnn_batch_norm",
            batchNorm);
}
