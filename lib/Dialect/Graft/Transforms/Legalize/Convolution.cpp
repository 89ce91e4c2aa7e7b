//===- Convolution.cpp - Rules for convolution and batch normalization ----===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

static Value convolution(AtenCall &call) {
  if (call.flag("transposed"))
    return call.decline("it is transposed");
  Value input = call.tensor("input", 3), weight = call.tensor("weight", 3);
  auto getList = [&](StringRef name) {
    SmallVector<int64_t> list;
    for (const IndexExpr &value : call.integers(name))
      list.push_back(value.getConstant().value_or(-1));
    // One number stands for every dimension.
    if (list.size() == 1)
      list.assign(getRank(input) - 2, int64_t{list.front()});
    return list;
  };
  return ConvolutionOp::create(
      call, getTensorType(call.getResultShape(), call.getResultElement()),
      input, weight, call.has("bias") ? call.tensor("bias") : Value(),
      getList("stride"), getList("padding"), getList("dilation"),
      call.constant("groups", 1));
}

static Value batchNorm(AtenCall &call) {
  Value input = call.widen(call.tensor("input", 2));
  Shape shape(getRank(input) - 1, IndexExpr(1));
  shape.front() = getShape(input)[1];
  auto getChannels = [&](StringRef name) {
    return call.reshape(
        call.convert(call.tensor(name), getElementTypeOrSelf(input)), shape);
  };
  Value variance = call.binary(BinaryKind::Add, getChannels("running_var"),
                               call.number("eps", 1e-5));
  Value scale = call.unary(UnaryKind::Rsqrt, variance);
  if (call.has("weight"))
    scale = call.binary(BinaryKind::Mul, scale, getChannels("weight"));
  Value result =
      call.binary(BinaryKind::Sub, input, getChannels("running_mean"));
  result = call.binary(BinaryKind::Mul, result, scale);
  if (call.has("bias"))
    result = call.binary(BinaryKind::Add, result, getChannels("bias"));
  return call.convert(result, call.getResultElement());
}

void graft::addConvolutionRules(AtenRules &rules) {
  rules.add("convolution", convolution);
  rules.add("_native_batch_norm_legit_no_training", batchNorm);
}
