//===- Counting.cpp - Rules that count elements, or give as many ----------===//

#include "Masks.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

/// The size of a result's dimension, which is `count`.
static IndexExpr bindResult(AtenCall &call, Value count, size_t dim = 0) {
  Shape shape = call.getResultShape();
  if (dim >= shape.size()) {
    call.decline("its result has too few dimensions");
    return 0;
  }
  call.bindSize(shape[dim], count);
  return shape[dim];
}

static Value findNonzero(AtenCall &call, Value mask, const IndexExpr &count) {
  SmallVector<Value> columns =
      unravel(findTrue(call, mask, count), getShape(mask));
  if (columns.empty())
    return call.full({count, 0}, call.getI64Type(), 0.0);
  for (Value &column : columns)
    column = call.unsqueeze(column, 1);
  return call.concat(columns, 1);
}

static Value findNonzeroStatic(AtenCall &call) {
  Value mask = call.operand("self", call.getI1Type());
  Formula found = call.of(findNonzero(call, mask, call.integer("size")));
  return found.where(call.of(call.iota(getShape(found), 0)) <
                         countTrue(call, mask),
                     call.integer("fill_value", -1));
}

static Value selectMasked(AtenCall &call) {
  Value source = call.tensor("self"),
        mask = call.operand("mask", call.getI1Type());
  Shape shape = getBroadcastShape({source, mask});
  mask = call.broadcast(mask, shape);
  Value positions =
      findTrue(call, mask, bindResult(call, countTrue(call, mask)));
  return call.gather(flatten(call, call.broadcast(source, shape)), positions);
}

static Value pickRows(AtenCall &call, Value matrix, Value rows) {
  Shape shape{getShape(rows)[0], getShape(matrix)[1]};
  return call.gather(matrix, {call.unsqueeze(rows, 1), call.iota(shape, 1)});
}

/// The order of the rows, by stable sorts from the last column to the first.
static Value sortRows(AtenCall &call, Value matrix) {
  Shape shape = getShape(matrix);
  Value order = call.iota(shape[0], 0);
  auto sortBy = [&](const IndexExpr &column, Value before) {
    Value keys = call.reshape(call.slice(matrix, 1, column, 1), shape[0]);
    return call.gather(before,
                       Value(ArgsortOp::create(call, order.getType(),
                                               call.gather(keys, before),
                                               /*descending=*/false)));
  };
  if (shape[1] == 1)
    return sortBy(0, order);
  return call.repeat(
      shape[1], {order}, [&](const IndexExpr &round, auto &carried) {
        return AtenCall::Values{sortBy(shape[1] - 1 - round, carried[0])};
      })[0];
}

/// Keeps the first of each run of equal elements, or of equal slices.
static AtenRule keepUnique(bool sorts) {
  return [=](AtenCall &call) {
    Type i64 = call.getI64Type();
    Value input = call.tensor("self");
    int64_t dim = call.dim("dim", getRank(input));
    if (!call.has("dim") || !getRank(input))
      input = flatten(call, input);
    SmallVector<int64_t> dims{dim};
    llvm::copy_if(llvm::seq(getRank(input)), std::back_inserter(dims),
                  [&](int64_t other) { return other != dim; });
    Shape shape = getShape(input = call.permute(input, dims));
    IndexExpr length = shape[0];
    Value rows = call.reshape(
        input, {length, IndexExpr::product(ArrayRef(shape).drop_front())});
    Formula position = call.of(call.iota(length, 0));
    Value order = sorts ? sortRows(call, rows) : position;
    rows = sorts ? pickRows(call, rows, order) : rows;

    Value before = pickRows(call, rows, (position - 1).apply(Binary::Max, 0));
    Formula starts =
        (position == 0) | call.reduce(Binary::Max, call.of(rows) != before, 1);
    shape[0] = bindResult(call, countTrue(call, starts), dim);
    Formula firsts = findTrue(call, starts, shape[0]);
    call.giveZerosFrom(1);
    if (call.isResultUsed(1) &&
        IndexExpr::product(call.getResultShape(1)) == length)
      call.give(1, call.scatter(
                       call.of(call.scan(Binary::Add, starts.to(i64), 0)) - 1,
                       call.full(length, i64, 0.0), order));
    if (call.isResultUsed(2) && call.getResultShape(2) == Shape{shape[0]}) {
      Value edges = call.pad(firsts, 0, 0, 1, call.size(length, i64));
      call.give(2, call.of(call.slice(edges, 0, 1, shape[0])) - firsts);
    }
    return call.permute(call.reshape(pickRows(call, rows, firsts), shape),
                        invertPermutationVector(dims));
  };
}

/// For each element of the result, the position that is repeated there.
static Value repeatPositions(AtenCall &call) {
  Type i64 = call.getI64Type();
  Formula repeats = call.of(flatten(call, call.operand("repeats", i64)));
  call.expect(repeats >= 0, "repeats can not be negative");
  IndexExpr total = bindResult(call, call.reduce(Binary::Add, repeats, 0));
  Value steps = call.scatter(repeats.like(1), call.full(total + 1, i64, 0.0),
                             call.scan(Binary::Add, repeats, 0), Binary::Add);
  return call.finish(call.slice(call.scan(Binary::Add, steps, 0), 0, 0, total));
}

/// Adds each weight to its bin. A bin of `count` stands for none.
static Value addToBins(AtenCall &call, const Formula &bins,
                       const Formula &weights, const IndexExpr &count) {
  // Up to this, comparing each element with each bin is one short kernel.
  constexpr int64_t kFewPairs = 1 << 14;
  Shape pairs{count, getShape(bins)[0]};
  if (call.ranges.isAtMost(IndexExpr::product(pairs), kFewPairs))
    return call.reduce(Binary::Add,
                       weights.where(bins == call.iota(pairs, 0), 0), 1);
  Value totals =
      call.scatter(weights, call.full(count + 1, weights.getElement(), 0.0),
                   Value(bins), Binary::Add);
  return call.slice(totals, 0, 0, count);
}

static Value countValues(AtenCall &call) {
  Formula values =
      call.of(flatten(call, call.operand("self", call.getI64Type())));
  call.expect(values >= 0,
              "bincount only supports 1-d non-negative integral inputs");
  Formula top = call.of(call.reduce(Binary::Max, values, 0)) + 1;
  IndexExpr count =
      bindResult(call, top.apply(Binary::Max, call.integer("minlength")));
  Formula weights =
      call.has("weights") ? call.computed("weights") : values.like(1);
  return call.finish(addToBins(call, values, weights, count));
}

static Value countInEvenBins(AtenCall &call) {
  Formula x = call.of(flatten(call, call.computed("self")));
  x = x.isFloat() ? x : x.to(call.getF64Type());
  IndexExpr count = call.integer("bins", 100);
  Formula low = x.like(call.number("min", 0)),
          high = x.like(call.number("max", 0));
  if (call.number("min", 0) == call.number("max", 0)) {
    low = call.of(call.reduce(Binary::Min, x, 0));
    high = call.of(call.reduce(Binary::Max, x, 0));
    call.expect(((low > -kInfinity) & (high < kInfinity)) |
                    (x.like(getShape(x)[0]) == 0),
                "torch.histc: the range of the input is not finite");
    Formula margin = (low == high).to(x.getElement());
    std::tie(low, high) = std::pair(low - margin, high + margin);
  }
  Formula bins = ((x - low) * count / (high - low)).to(call.getI64Type());
  bins =
      bins.apply(Binary::Min, count - 1).where((x >= low) & (x <= high), count);
  return call.finish(addToBins(call, bins, bins.like(1), count));
}

void graft::addCountingRules(AtenRules &rules) {
  rules.add("nonzero", [](AtenCall &call) {
    Value mask = call.operand("self", call.getI1Type());
    return findNonzero(call, mask, bindResult(call, countTrue(call, mask)));
  });
  rules.add("nonzero_static", findNonzeroStatic);
  rules.add("masked_select", selectMasked);
  rules.add("_unique _unique2 unique_dim", keepUnique(/*sorts=*/true));
  rules.add("unique_consecutive unique_dim_consecutive",
            keepUnique(/*sorts=*/false));
  rules.add("repeat_interleave.Tensor", repeatPositions);
  rules.add("bincount", countValues);
  rules.add("histc", countInEvenBins);
}
