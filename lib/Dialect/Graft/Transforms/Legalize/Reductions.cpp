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
}
