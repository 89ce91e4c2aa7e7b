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

/// The number that every element of an integer tensor is, if that is known.
static std::optional<IndexExpr> getUniform(Value tensor) {
  auto full = tensor.getDefiningOp<FullOp>();
  if (auto size = full ? dyn_cast<SizeAttr>(full.getValue()) : nullptr)
    return size.getValue();
  if (auto number = full ? dyn_cast<IntegerAttr>(full.getValue()) : nullptr)
    return IndexExpr(number.getValue().getSExtValue());
  return std::nullopt;
}

/// The step of a vector of indices that counts from zero, as `arange` makes it.
static std::optional<IndexExpr> getStep(Value indices) {
  Type element = getElementTypeOrSelf(indices);
  if (!element.isInteger(64) && !element.isInteger(32))
    return std::nullopt;
  if (indices.getDefiningOp<IotaOp>())
    return 1;
  if (auto cast = indices.getDefiningOp<CastOp>())
    return getStep(cast.getInput());
  auto binary = indices.getDefiningOp<BinaryOp>();
  std::optional<IndexExpr> other =
      binary ? getUniform(binary.getRhs()) : std::nullopt;
  std::optional<IndexExpr> step =
      other ? getStep(binary.getLhs()) : std::nullopt;
  if (step && binary.getKind() == BinaryKind::Mul)
    return *step * *other;
  return step && binary.getKind() == BinaryKind::Add && *other == 0
             ? step
             : std::nullopt;
}

namespace {
/// The rows of a table that `embedding_bag` combines.
class Bags {
public:
  Bags(AtenCall &call, Value table, Value ids, Shape shape)
      : call(call), ids(call.of(ids)), rows(call.of(table)),
        shape(std::move(shape)), count(getShape(ids)[0]),
        mode(call.constant("mode")),
        kind(mode == kMax ? BinaryKind::Max : BinaryKind::Add),
        padding(call.constant("padding_idx", -1)) {
    rows = call.of(call.gather(table, {call.unsqueeze(ids, 1), getColumn()}));
    if (call.has("per_sample_weights"))
      rows = rows * call.unsqueeze(
                        call.widen(call.tensor("per_sample_weights", 1)), 1);
  }

  /// Whether bags of `size` take all the rows. PyTorch counts them by a
  /// division that rounds up, which does not cancel against a symbol.
  bool areEven(const IndexExpr &size) const {
    return size != 0 && count.floorDiv(size) * size == count &&
           (shape[0] * size == count || shape[0] == count.ceilDiv(size));
  }

  /// Such bags are a dimension, whose reduction reads the table itself.
  Value reduce(const IndexExpr &size) {
    IndexExpr bags = count.floorDiv(size);
    Formula sizes = rows.like(size), terms = rows;
    if (padding >= 0) {
      Formula counts = ids != padding;
      terms = rows.where(call.unsqueeze(counts, 1), getNeutral());
      sizes = call.of(call.reduceKeeping(
          BinaryKind::Add,
          call.reshape(counts.to(rows.getElement()), {bags, size}), 1));
    }
    Value totals =
        call.reduce(kind, call.reshape(terms, {bags, size, shape[1]}), 1);
    return call.slice(finish(totals, sizes), 0, 0, shape[0]);
  }

  /// Each offset starts a bag. Row zero collects whatever lies in none.
  Value scatter(Value offsets) {
    Value starts =
        call.scatter(ids.like(1), call.full(count + 1, ids.getElement(), 0.0),
                     offsets, BinaryKind::Add);
    Formula bag =
        call.of(call.slice(call.scan(BinaryKind::Add, starts, 0), 0, 0, count));
    bag = bag.where((ids != padding) & (bag <= shape[0]), 0);
    Shape padded{shape[0] + 1, shape[1]};
    Value totals =
        call.scatter(rows, call.full(padded, rows.getElement(), getNeutral()),
                     {call.unsqueeze(bag, 1), getColumn()}, kind);
    Value sizes =
        call.scatter(rows.like(1), call.full(padded[0], rows.getElement(), 0.0),
                     Value(bag), BinaryKind::Add);
    return call.slice(finish(totals, call.of(call.unsqueeze(sizes, 1))), 0, 1,
                      shape[0]);
  }

private:
  static constexpr int64_t kMean = 1, kMax = 2;

  Value getColumn() { return call.iota({count, shape[1]}, 1); }
  double getNeutral() const { return mode == kMax ? -kInfinity : 0; }
  /// An empty bag gives zeros.
  Value finish(Value totals, const Formula &sizes) {
    if (mode != kMean && mode != kMax)
      return totals;
    Formula result = call.of(totals);
    return (mode == kMean ? result / sizes : result).where(sizes > 0, 0);
  }

  AtenCall &call;
  Formula ids, rows;
  Shape shape;
  IndexExpr count;
  int64_t mode;
  BinaryKind kind;
  int64_t padding;
};
} // namespace

static Value embedBags(AtenCall &call) {
  Value table = call.widen(call.tensor("weight", 2));
  Value ids = call.indices(call.tensor("indices", 1));
  Value offsets = call.indices(call.tensor("offsets", 1));
  Shape shape = call.getResultShape();
  if (shape.size() != 2 || getRank(ids) != 1 || getRank(table) != 2)
    return call.decline("it has no bags of rows");
  Bags bags(call, table, ids, shape);
  std::optional<IndexExpr> size = getStep(offsets);
  return call.finish(size && bags.areEven(*size) ? bags.reduce(*size)
                                                 : bags.scatter(offsets));
}

void graft::addGatherRules(AtenRules &rules) {
  rules.add("embedding", [](AtenCall &call) {
    Value table = call.tensor("weight");
    return call.gather(
        table, selectAdvanced(call, table, {call.tensor("indices")}).indices);
  });
  rules.add("_embedding_bag _embedding_bag_forward_only", embedBags);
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
}
