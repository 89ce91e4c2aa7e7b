//===- Reductions.cpp - Rules for reductions and normalizations -----------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// The argument 'dim' in rising order. None or an empty list is every one.
static SmallVector<int64_t> getReducedDims(AtenCall &call, Value input) {
  SmallVector<int64_t> dims = call.dims("dim", getRank(input));
  llvm::sort(dims);
  return dims.empty() ? llvm::to_vector(llvm::seq(getRank(input))) : dims;
}

static AtenRule reduction(BinaryKind kind) {
  return [=](AtenCall &call) {
    Value input = call.operand("self", call.getResultElement());
    return call.reshape(
        call.reduceKeeping(kind, input, getReducedDims(call, input)),
        call.getResultShape());
  };
}

static Value mean(AtenCall &call) {
  Type element = call.getResultElement();
  Value input = call.widen(call.operand("self", element));
  Value mean = call.meanKeeping(input, getReducedDims(call, input));
  return call.reshape(call.convert(mean, element), call.getResultShape());
}

static AtenRule softmax(bool safe) {
  return [=](AtenCall &call) -> Value {
    Value input = call.convert(call.tensor("self", 1), call.getResultElement());
    return SoftmaxOp::create(call, input.getType(), input,
                             call.dim("dim", getRank(input)), safe);
  };
}

static Value logSoftmax(AtenCall &call) {
  Value input = call.widen(call.tensor("self", 1));
  int64_t dim = call.dim("dim", getRank(input));
  Value shifted = call.binary(BinaryKind::Sub, input,
                              call.reduceKeeping(BinaryKind::Max, input, dim));
  Value sum = call.reduceKeeping(BinaryKind::Add,
                                 call.unary(UnaryKind::Exp, shifted), dim);
  return call.convert(
      call.binary(BinaryKind::Sub, shifted, call.unary(UnaryKind::Log, sum)),
      call.getResultElement());
}

/// The mean and reciprocal deviation that training saves for the backward pass.
static void addStatistics(AtenCall &call, Value rows, double epsilon) {
  int64_t last = getRank(rows) - 1;
  Value mean = call.meanKeeping(rows, last);
  Value centred = call.binary(BinaryKind::Sub, rows, mean);
  Value variance =
      call.meanKeeping(call.binary(BinaryKind::Mul, centred, centred), last);
  Value scale = call.unary(UnaryKind::Rsqrt,
                           call.binary(BinaryKind::Add, variance, epsilon));
  for (Value statistic : {mean, scale})
    call.laterResults.push_back(
        call.reshape(statistic, call.getResultShape(1)));
}

static Value layerNorm(AtenCall &call) {
  size_t normalized = call.integers("normalized_shape").size();
  Value input = call.tensor("input", static_cast<int64_t>(normalized));
  Shape shape = getShape(input);
  IndexExpr width = IndexExpr::product(ArrayRef(shape).take_back(normalized));
  shape.pop_back_n(normalized);
  shape.push_back(width);
  Value rows = call.reshape(input, shape);
  auto getVector = [&](StringRef name, double otherwise) {
    return call.has(name)
               ? call.reshape(call.tensor(name), width)
               : call.full(width, getElementTypeOrSelf(input), otherwise);
  };
  double epsilon = call.number("eps", 1e-5);
  Value weight = getVector("weight", 1), bias = getVector("bias", 0);
  if (call.isResultUsed(1) || call.isResultUsed(2))
    addStatistics(call, call.widen(rows), epsilon);
  return call.reshape(LayerNormOp::create(call, rows.getType(), rows, weight,
                                          bias, APFloat(epsilon)),
                      getShape(input));
}

void graft::addReductionRules(AtenRules &rules) {
  rules.add("sum sum.dim_IntList", reduction(BinaryKind::Add));
  rules.add("prod prod.dim_int", reduction(BinaryKind::Mul));
  rules.add("amax max any any.dim", reduction(BinaryKind::Max));
  rules.add("amin min all all.dim", reduction(BinaryKind::Min));
  rules.add("mean mean.dim", mean);
  rules.add("_softmax", softmax(/*safe=*/false));
  rules.add("_safe_softmax", softmax(/*safe=*/true));
  rules.add("_log_softmax", logSoftmax);
  rules.add("layer_norm native_layer_norm", layerNorm);
}
