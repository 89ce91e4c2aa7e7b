//===- Gather.cpp - Rules for reading by position -------------------------===//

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

static Value embedBags(AtenCall &call) {
  constexpr int64_t kMean = 1, kMax = 2;
  Formula table = call.of(call.widen(call.tensor("weight", 2)));
  Formula ids = call.indices(call.tensor("indices", 1));
  Value offsets = call.indices(call.tensor("offsets", 1));
  Shape shape = call.getResultShape();
  if (shape.size() != 2 || getRank(ids) != 1 || getRank(table) != 2)
    return call.decline("it has no bags of rows");
  // Each offset starts a bag. Row zero collects whatever lies in none.
  IndexExpr count = getShape(ids)[0];
  Value starts =
      call.scatter(ids.like(1), call.full(count + 1, ids.getElement(), 0.0),
                   offsets, BinaryKind::Add);
  Formula bag =
      call.of(call.slice(call.scan(BinaryKind::Add, starts, 0), 0, 0, count));
  bag = bag.where((ids != call.constant("padding_idx", -1)) & (bag <= shape[0]),
                  0);

  Shape picked{count, shape[1]}, padded{shape[0] + 1, shape[1]};
  Value column = call.iota(picked, 1), row = call.unsqueeze(bag, 1);
  Formula rows = call.of(call.gather(table, {call.unsqueeze(ids, 1), column}));
  if (call.has("per_sample_weights"))
    rows = rows *
           call.unsqueeze(call.widen(call.tensor("per_sample_weights", 1)), 1);
  int64_t mode = call.constant("mode");
  Formula totals = call.of(call.scatter(
      rows, call.full(padded, rows.getElement(), mode == kMax ? -kInfinity : 0),
      {row, column}, mode == kMax ? BinaryKind::Max : BinaryKind::Add));
  Formula sizes = call.of(call.unsqueeze(
      call.scatter(rows.like(1), call.full(padded[0], rows.getElement(), 0.0),
                   Value(bag), BinaryKind::Add),
      1));
  if (mode == kMean || mode == kMax)
    totals = (mode == kMean ? totals / sizes : totals).where(sizes > 0, 0);
  return call.finish(call.slice(totals, 0, 1, shape[0]));
}

void graft::addGatherRules(AtenRules &rules) {
  rules.add("embedding", [](AtenCall &call) {
    Value table = call.tensor("weight");
    return call.gather(
        table, selectAdvanced(call, table, {call.tensor("indices")}).indices);
  });
  rules.add("_embedding_bag _embedding_bag_forward_only", embedBags);
  rules.add("index.Tensor _unsafe_index.Tensor", [](AtenCall &call) {
    Value source = call.tensor("self");
    return call.gather(
        source, selectAdvanced(call, source, call.tensors("indices")).indices,
        /*wrap=*/true);
  });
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
}
