//===- Gather.cpp - Rules for reading by position -------------------------===//

#include "Masks.h"
#include "Selection.h"

using namespace mlir;
using namespace graft;

static Value takeMasked(AtenCall &call) {
  Formula target = call.tensor("self");
  Shape shape = call.getResultShape();
  IndexExpr count = IndexExpr::product(shape);
  Value source = call.operand("source", target.getElement());
  source = call.reshape(source, IndexExpr::product(getShape(source)));
  Formula mask = call.of(call.reshape(
      call.broadcast(call.operand("mask", call.getI1Type()), shape), count));
  Formula taken =
      call.of(call.scan(BinaryKind::Add, mask.to(call.getI64Type()), 0));
  // A spare first element serves where the mask is false, even if none is
  // given.
  source = call.pad(source, 0, 1, 0, target.like(0));
  Value picked = call.gather(source, Value(taken.where(mask, 0)));
  return call.finish(call.select(
      mask, picked, call.reshape(call.broadcast(target, shape), count)));
}

/// The elements where the mask is true come first, and zeros after them.
static Value takeMaskedBackward(AtenCall &call) {
  Formula gradient = call.computed("grad_output");
  IndexExpr count = IndexExpr::product(getShape(gradient)),
            size = IndexExpr::product(call.getResultShape());
  Value mask =
      call.reshape(call.broadcast(call.operand("mask", call.getI1Type()),
                                  getShape(gradient)),
                   count);
  Formula taken = call.of(
      call.scan(BinaryKind::Add, call.convert(mask, call.getI64Type()), 0));
  Value spare = call.scatter(call.reshape(gradient, count),
                             call.full(size + 1, gradient.getElement(), 0.0),
                             Value(taken.where(mask, 0)), BinaryKind::Add);
  return call.finish(call.slice(spare, 0, 1, size));
}

static Value takeIndexed(AtenCall &call) {
  Value source = call.tensor("self");
  SmallVector<Value> indices = call.tensors("indices");
  Shape shape = call.getResultShape();
  if (auto end = static_cast<size_t>(findJointEnd(call, indices));
      end < shape.size())
    indices = expandMasks(call, indices, shape[end]);
  return call.gather(source, selectAdvanced(call, source, indices).indices,
                     /*wrap=*/true);
}

void graft::addGatherRules(AtenRules &rules) {
  rules.add("embedding", [](AtenCall &call) {
    Value table = call.tensor("weight");
    return call.gather(
        table, selectAdvanced(call, table, {call.tensor("indices")}).indices);
  });
  rules.add("index.Tensor _unsafe_index.Tensor", takeIndexed);
  rules.add("index_select", [](AtenCall &call) {
    Value source = getIndexed(call, "self");
    return call.finish(call.gather(source, selectRows(call, source).indices));
  });
  rules.add("take", [](AtenCall &call) {
    Value source = call.tensor("self");
    source = call.reshape(source, IndexExpr::product(getShape(source)));
    return call.gather(source, Value(call.indices(call.tensor("index"))),
                       /*wrap=*/true);
  });
  rules.add("gather", [](AtenCall &call) {
    Value source = getIndexed(call, "self"), index = getIndexed(call, "index");
    if (IndexExpr::product(getShape(index)) == 0)
      return call.full(call.getResultShape(), call.getResultElement(), 0.0);
    return call.finish(call.gather(
        source,
        selectAlong(call, index, call.dim("dim", getRank(source))).indices));
  });
  rules.add("diagonal diagonal_copy", [](AtenCall &call) {
    Value source = call.tensor("self", 2);
    return call.gather(
        source, selectDiagonal(call, source, call.getResultShape()).indices);
  });
  rules.add("as_strided as_strided_copy", [](AtenCall &call) {
    std::optional<StridedView> view = getStridedView(call);
    return view ? call.gather(view->memory, view->position)
                : call.decline(
                      "it reaches memory that its tensor does not fill");
  });
  rules.add("masked_scatter", takeMasked);
  rules.add("masked_scatter_backward", takeMaskedBackward);
}
