//===- Products.cpp - Rules for matrix products and attention -------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

static Value linear(AtenCall &call, Value input, Value weight, Value bias) {
  Shape shape = getShape(input);
  shape.back() = getShape(weight).front();
  return LinearOp::create(call,
                          getTensorType(shape, getElementTypeOrSelf(input)),
                          input, weight, bias);
}

static Value addmm(AtenCall &call) {
  Value lhs = call.tensor("mat1", 2), rhs = call.tensor("mat2", 2);
  Value addend = call.tensor("self");
  double alpha = call.number("alpha", 1), beta = call.number("beta", 1);
  if (alpha == 1 && beta == 1 && getShape(addend) == Shape{getShape(rhs)[1]})
    return linear(call, lhs, call.transpose(rhs), addend);
  Value sum = call.matmul(call.widen(lhs), call.widen(rhs));
  if (alpha != 1)
    sum = call.binary(BinaryKind::Mul, sum, alpha);
  // A beta of zero ignores the addend, even where that is NaN.
  if (beta != 0)
    sum = call.binary(BinaryKind::Add, sum,
                      call.binary(BinaryKind::Mul, call.widen(addend), beta));
  return call.convert(sum, call.getResultElement());
}

/// Gives keys or values the leading sizes `batch`, repeating grouped heads.
static Value matchHeads(AtenCall &call, Value tensor,
                        ArrayRef<IndexExpr> batch) {
  Shape shape = getShape(tensor), wanted(batch);
  wanted.append(shape.end() - 2, shape.end());
  if (shape.size() > 2 && !batch.empty()) {
    auto heads = static_cast<int64_t>(shape.size() - 3);
    if (shape[heads] != 1 && batch.back().isMultipleOf(shape[heads])) {
      Shape repeated = shape;
      repeated.insert(repeated.begin() + heads + 1,
                      batch.back().floorDiv(shape[heads]));
      shape[heads] = batch.back();
      if (shape != getShape(tensor))
        tensor = call.reshape(
            call.broadcast(call.unsqueeze(tensor, heads + 1), repeated), shape);
    }
  }
  return call.broadcast(tensor, wanted);
}

static Value getMask(AtenCall &call, ArrayRef<IndexExpr> scores) {
  StringRef name = call.has("attn_bias") ? "attn_bias" : "attn_mask";
  if (call.has(name) && call.flag("is_causal"))
    return call.decline("it is both masked and causal");
  if (call.has(name))
    return call.broadcast(call.tensor(name), scores);
  if (!call.flag("is_causal"))
    return {};
  ArrayRef<IndexExpr> square = scores.take_back(2);
  Value keys = call.iota(square, 1);
  return call.broadcast(call.compare(Predicate::Le, keys, call.iota(square, 0)),
                        scores);
}

static Value attention(AtenCall &call) {
  Value query = call.tensor("query", 2), key = call.tensor("key", 2);
  Value value = call.tensor("value", 2);
  Shape shape = call.getResultShape();
  std::optional<int64_t> depth = getShape(query).back().getConstant();
  if (call.number("dropout_p", 0) != 0)
    return call.decline("it drops out at random");
  if (!depth && !call.has("scale"))
    return call.decline("its scale depends on a dynamic size");
  if (shape.size() < 2)
    return call.decline("its result is no matrix");
  ArrayRef<IndexExpr> batch = ArrayRef(shape).drop_back(2);
  Shape scores = shape;
  scores.back() = getShape(key).end()[-2];
  double scale = call.number("scale", 1 / std::sqrt(depth.value_or(1)));
  query = matchHeads(call, query, batch);
  key = matchHeads(call, key, batch);
  value = matchHeads(call, value, batch);
  return AttentionOp::create(
      call, getTensorType(shape, call.getResultElement()), query, key, value,
      getMask(call, scores), APFloat(scale));
}

void graft::addProductRules(AtenRules &rules) {
  rules.add("mm bmm", [](AtenCall &call) {
    return call.matmul(call.tensor("self"), call.tensor("mat2"));
  });
  rules.add("addmm", addmm);
  rules.add("linear", [](AtenCall &call) {
    return linear(call, call.tensor("input", 1), call.tensor("weight", 2),
                  call.has("bias") ? call.tensor("bias") : Value());
  });
  rules.add("scaled_dot_product_attention "
            "_scaled_dot_product_flash_attention_for_cpu "
            "_scaled_dot_product_flash_attention "
            "_scaled_dot_product_efficient_attention "
            "_scaled_dot_product_cudnn_attention",
            attention);
}
