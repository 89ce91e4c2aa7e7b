//===- Reductions.cpp - Rules for reductions ------------------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

SmallVector<int64_t> graft::getReducedDims(AtenCall &call, Value input) {
  SmallVector<int64_t> dims = call.dims("dim", getRank(input));
  llvm::sort(dims);
  return dims.empty() ? llvm::to_vector(llvm::seq(getRank(input))) : dims;
}

static AtenRule reduction(BinaryKind kind) {
  return [=](AtenCall &call) {
    Value input = call.operand("self", call.getResultElement());
    return call.finish(
        call.reduceKeeping(kind, input, getReducedDims(call, input)));
  };
}

/// Here an empty list of dimensions reduces none.
static AtenRule truth(BinaryKind kind) {
  return [=](AtenCall &call) {
    Value input = call.operand("self", call.getI1Type());
    if (call.has("dim") && call.integers("dim").empty())
      return call.finish(input);
    return call.finish(
        call.reduceKeeping(kind, input, getReducedDims(call, input)));
  };
}

static Value mean(AtenCall &call) {
  Value input = call.computed("self");
  return call.finish(call.meanKeeping(input, getReducedDims(call, input)));
}

static AtenRule variance(bool takesRoot) {
  return [=](AtenCall &call) {
    Formula input = call.computed("self");
    SmallVector<int64_t> dims = getReducedDims(call, input);
    IndexExpr count = 1;
    for (int64_t dim : dims)
      count = count * getShape(input)[dim];
    Value mean = call.centreKeeping(input, dims);
    Formula centred = input - mean;
    Formula freedom = input.like(count) - call.number("correction", 1);
    Formula spread =
        call.of(call.reduceKeeping(BinaryKind::Add, centred * centred, dims)) /
        freedom.apply(BinaryKind::Max, 0);
    call.give(1, mean);
    return call.finish(takesRoot ? spread.apply(UnaryKind::Sqrt) : spread);
  };
}

/// The extreme along a dimension, and the first position that holds it.
static std::pair<Value, Value> findExtreme(AtenCall &call, BinaryKind kind) {
  Value input = call.tensor("self");
  int64_t dim = call.dim("dim", getRank(input));
  if (!call.has("dim") || !getRank(input))
    input = call.reshape(input, IndexExpr::product(getShape(input)));
  Formula x = call.of(input),
          extreme = call.of(call.reduceKeeping(kind, x, dim));
  Formula position = call.of(call.iota(getShape(x), dim));
  position = position.where((x == extreme) | x.isNan(), getShape(x)[dim]);
  return {extreme, call.reduceKeeping(BinaryKind::Min, position, dim)};
}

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

void graft::addReductionRules(AtenRules &rules) {
  rules.add("sum sum.dim_IntList", reduction(BinaryKind::Add));
  rules.add("prod prod.dim_int", reduction(BinaryKind::Mul));
  rules.add("amax max", reduction(BinaryKind::Max));
  rules.add("amin min", reduction(BinaryKind::Min));
  rules.add("any any.dim any.dims", truth(BinaryKind::Max));
  rules.add("all all.dim all.dims", truth(BinaryKind::Min));
  rules.add("mean mean.dim", mean);
  rules.add("var.correction var_mean.correction",
            variance(/*takesRoot=*/false));
  rules.add("std.correction std_mean.correction", variance(/*takesRoot=*/true));
  for (BinaryKind kind : {BinaryKind::Max, BinaryKind::Min}) {
    rules.add(("arg" + stringifyEnum(kind)).str(), [=](AtenCall &call) {
      return call.finish(findExtreme(call, kind).second);
    });
    rules.add((stringifyEnum(kind) + ".dim").str(), [=](AtenCall &call) {
      auto [extreme, position] = findExtreme(call, kind);
      call.give(1, position);
      return call.finish(extreme);
    });
  }
  rules.add("_cdist_forward", distancesBetween);
  rules.add("_pdist_forward", distancesWithin);
}
