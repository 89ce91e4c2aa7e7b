//===- Bags.cpp - Rules for embedding_bag and its gradients ---------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

static constexpr int64_t kMean = 1, kMax = 2;

/// For each of 'indices', one more than the number of its bag. Each offset
/// starts a bag.
static Formula countOffsets(AtenCall &call) {
  IndexExpr count = getShape(call.tensor("indices", 1))[0];
  Formula offsets = call.indices(call.tensor("offsets", 1));
  Value starts = call.scatter(offsets.like(1),
                              call.full(count + 1, offsets.getElement(), 0.0),
                              Value(offsets), BinaryKind::Add);
  return call.of(
      call.slice(call.scan(BinaryKind::Add, starts, 0), 0, 0, count));
}

/// The same, but zero for padding and for whatever lies after the last bag.
static Formula findBags(AtenCall &call, const IndexExpr &bags) {
  Formula bag = countOffsets(call);
  Formula ids = call.indices(call.tensor("indices", 1));
  return bag.where((ids != call.constant("padding_idx", -1)) & (bag <= bags),
                   0);
}

/// How many rows each bag has, after the number of those in none.
static Value countRows(AtenCall &call, const Formula &bag,
                       const IndexExpr &bags, Type element) {
  return call.scatter(call.full({}, element, 1.0),
                      call.full(bags + 1, element, 0.0), Value(bag),
                      BinaryKind::Add);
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

  /// Row zero collects whatever lies in no bag.
  Value scatter() {
    Formula bag = findBags(call, shape[0]);
    Value sizes = countRows(call, bag, shape[0], rows.getElement());
    Value totals = combine(kind, rows, bag, rows.like(getNeutral()));
    return call.slice(finish(totals, call.of(call.unsqueeze(sizes, 1))), 0, 1,
                      shape[0]);
  }

  /// Gives what the gradients read: each row's bag, each bag's size, and the
  /// first row with each maximum. PyTorch leaves some of them empty.
  void giveStatistics() {
    call.giveZerosFrom(1);
    Formula bag = findBags(call, shape[0]);
    if (call.isResultUsed(1) && call.getResultShape(1) == Shape{count})
      call.give(1, countOffsets(call) - 1);
    if (Shape sizes = call.getResultShape(2); call.isResultUsed(2))
      call.give(2, call.slice(countRows(call, bag, sizes[0], bag.getElement()),
                              0, 1, sizes[0]));
    if (mode != kMax || !call.isResultUsed(3))
      return;
    Value peaks = call.gather(combine(kind, rows, bag, rows.like(getNeutral())),
                              {call.unsqueeze(bag, 1), getColumn()});
    Formula position = call.of(call.iota({count, shape[1]}, 0));
    Value first = combine(BinaryKind::Min,
                          position.where((rows == peaks) | rows.isNan(), count),
                          bag, position.like(count));
    call.give(3, call.gather(call.pad(ids, 0, 0, 1, ids.like(0)),
                             call.slice(first, 0, 1, shape[0])));
  }

private:
  Value combine(BinaryKind how, Value terms, Value bag, Value neutral) {
    return call.scatter(terms,
                        call.broadcast(neutral, {shape[0] + 1, shape[1]}),
                        {call.unsqueeze(bag, 1), getColumn()}, how);
  }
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
  if (call.getNumResults() == 4 &&
      (call.isResultUsed(1) || call.isResultUsed(2) || call.isResultUsed(3)))
    bags.giveStatistics();
  std::optional<IndexExpr> size = getStep(offsets);
  return call.finish(size && bags.areEven(*size) ? bags.reduce(*size)
                                                 : bags.scatter());
}

/// For each of 'indices', the gradient of its bag, or zeros.
static Formula spreadGradient(AtenCall &call, Value gradient) {
  Formula bag = findBags(call, getShape(gradient)[0]);
  Value padded = call.pad(gradient, 0, 1, 0, call.of(gradient).like(0));
  return call.of(call.gather(
      padded, {call.unsqueeze(bag, 1),
               call.iota({getShape(bag)[0], getShape(gradient)[1]}, 1)}));
}

static Value embedBagsBackward(AtenCall &call) {
  Formula gradient = call.of(call.widen(call.tensor("grad", 2)));
  if (call.flag("scale_grad_by_freq") || call.flag("sparse"))
    return call.decline("it is sparse, or scaled by frequency");
  IndexExpr bags = getShape(gradient)[0];
  int64_t mode = call.constant("mode");
  if (mode == kMean || mode == kMax) {
    Formula sizes = call.of(
        call.unsqueeze(call.slice(countRows(call, findBags(call, bags), bags,
                                            gradient.getElement()),
                                  0, 1, bags),
                       1));
    gradient =
        (mode == kMean ? gradient / sizes : gradient).where(sizes > 0, 0);
  }
  Value rows;
  if (mode == kMax) {
    // On a GPU, PyTorch gives -1 for an empty bag.
    rows = call.indices(call.tensor("maximum_indices", 2))
               .apply(BinaryKind::Max, 0);
  } else {
    rows = call.unsqueeze(call.indices(call.tensor("indices", 1)), 1);
    gradient = spreadGradient(call, gradient);
  }
  if (call.has("per_sample_weights"))
    gradient =
        gradient *
        call.unsqueeze(call.widen(call.tensor("per_sample_weights", 1)), 1);
  return call.finish(call.scatter(
      gradient, call.full(call.getResultShape(), gradient.getElement(), 0.0),
      {rows, call.iota(getShape(gradient), 1)}, BinaryKind::Add));
}

static Value sampleWeightsBackward(AtenCall &call) {
  Formula gradient = spreadGradient(call, call.widen(call.tensor("grad", 2)));
  Value ids = call.unsqueeze(call.indices(call.tensor("indices", 1)), 1);
  Value rows = call.gather(call.widen(call.tensor("weight", 2)),
                           {ids, call.iota(getShape(gradient), 1)});
  return call.finish(call.reduce(BinaryKind::Add, gradient * rows, 1));
}

void graft::addBagRules(AtenRules &rules) {
  rules.add("_embedding_bag _embedding_bag_forward_only", embedBags);
  rules.add("_embedding_bag_backward", embedBagsBackward);
  rules.add("_embedding_bag_per_sample_weights_backward",
            sampleWeightsBackward);
}
