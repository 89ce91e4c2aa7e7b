//===- Distances.cpp - Rules for distances between rows -------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// The `order`-norm over the last dimension, which it removes.
static Value getDistance(AtenCall &call, const Formula &difference,
                         double order) {
  Formula size = difference.apply(UnaryKind::Abs);
  int64_t last = getRank(size) - 1;
  auto add = [&](Value terms) {
    return call.of(call.reduce(BinaryKind::Add, terms, last));
  };
  if (order == kInfinity)
    return call.of(call.reduce(BinaryKind::Max, size, last))
        .apply(BinaryKind::Max, 0);
  if (order == 0 || order == 1)
    return add(order == 0
                   ? size.apply(UnaryKind::Ceil).apply(BinaryKind::Min, 1)
                   : size);
  if (order == 2)
    return add(size * size).apply(UnaryKind::Sqrt);
  return add(size.apply(BinaryKind::Pow, order))
      .apply(BinaryKind::Pow, 1 / order);
}

static Value distancesBetween(AtenCall &call) {
  Value first = call.widen(call.tensor("x1", 2)),
        second = call.widen(call.tensor("x2", 2));
  Formula rows = call.of(call.unsqueeze(first, getRank(first) - 1));
  return call.finish(
      getDistance(call, rows - call.unsqueeze(second, getRank(second) - 2),
                  call.number("p", 2)));
}

/// Pair `k` is of the rows `i < j`, in row-major order.
static Value distancesWithin(AtenCall &call) {
  Value rows = call.widen(call.tensor("self", 2));
  Shape shape{IndexExpr::product(call.getResultShape()), getShape(rows)[1]};
  IndexExpr count = getShape(rows)[0];
  Formula pair = call.of(call.iota(shape, 0)),
          real = pair.to(call.getF64Type());
  Formula middle = real.like(count) - 0.5;
  Formula first =
      (middle - (middle * middle - real * 2 - 1).apply(UnaryKind::Sqrt))
          .to(call.getI64Type());
  Formula second = pair - first * count + first * (first + 1) / 2 + first + 1;
  Value column = call.iota(shape, 1);
  Formula minuend = call.of(call.gather(rows, {first, column}));
  return call.finish(getDistance(call,
                                 minuend - call.gather(rows, {second, column}),
                                 call.number("p", 2)));
}

/// The gradient of the rows `first`, `[..., p, m]`. `gradient` and `distance`,
/// `[..., p, r]`, are those of each with each row of `second`.
static Value getDistanceGradient(AtenCall &call, Value first, Value second,
                                 Value gradient, Value distance) {
  double order = call.number("p", 2);
  if (order == 0)
    return call.full(call.getResultShape(), call.getResultElement(), 0.0);
  Formula gap = call.of(call.unsqueeze(first, getRank(first) - 1)) -
                call.unsqueeze(second, getRank(second) - 2);
  Formula whole = call.of(call.unsqueeze(distance, getRank(distance)));
  Formula size = gap.apply(UnaryKind::Abs);
  Formula slope =
      (gap > 0).to(gap.getElement()) - (gap < 0).to(gap.getElement());
  if (std::isinf(order))
    slope = slope.where(size == whole, 0);
  else if (order == 2)
    slope = (gap / whole).where(whole != 0, 0);
  else if (order != 1)
    slope = (slope * (size / whole).apply(BinaryKind::Pow, order - 1))
                .where((whole != 0) & (gap != 0), 0);
  Value terms = slope * call.unsqueeze(gradient, getRank(gradient));
  return call.finish(call.reduce(BinaryKind::Add, terms, getRank(terms) - 2));
}

static Value distancesWithinBackward(AtenCall &call) {
  Value rows = call.widen(call.tensor("self", 2));
  IndexExpr count = getShape(rows)[0];
  Formula row = call.of(call.iota({count, count}, 0)),
          column = call.of(call.iota({count, count}, 1));
  Formula first = row.apply(BinaryKind::Min, column);
  Formula pair = first * count - first * (first + 1) / 2 - first +
                 row.apply(BinaryKind::Max, column);
  // A spare first element is for each row with itself.
  auto spread = [&](StringRef name) {
    Formula values = call.of(call.widen(call.tensor(name, 1)));
    return call.gather(call.pad(values, 0, 1, 0, values.like(0)),
                       Value(pair.where(row != column, 0)));
  };
  Value gradient = spread("grad");
  return getDistanceGradient(call, rows, rows, gradient, spread("pdist"));
}

void graft::addDistanceRules(AtenRules &rules) {
  rules.add("_cdist_forward", distancesBetween);
  rules.add("_cdist_backward", [](AtenCall &call) {
    auto get = [&](StringRef name) { return call.widen(call.tensor(name, 2)); };
    std::array<Value, 4> given{get("x1"), get("x2"), get("grad"), get("cdist")};
    return getDistanceGradient(call, given[0], given[1], given[2], given[3]);
  });
  rules.add("_pdist_forward", distancesWithin);
  rules.add("_pdist_backward", distancesWithinBackward);
}
