//===- Ordering.cpp - Rules for scans, sorting and searching --------------===//

#include "Selection.h"

using namespace mlir;
using namespace graft;

static AtenRule cumulative(BinaryKind kind) {
  return [=](AtenCall &call) {
    Value input = call.computed("self");
    return call.finish(call.scan(kind, input, call.dim("dim", getRank(input))));
  };
}

/// Of equal extremes, the last gives the position.
static AtenRule runningExtreme(BinaryKind kind) {
  return [=](AtenCall &call) {
    Formula input = call.computed("self");
    int64_t dim = call.dim("dim", getRank(input));
    if (!getRank(input))
      input = call.of(call.unsqueeze(input, 0));
    Value extreme = call.scan(kind, input, dim);
    Formula position = call.of(call.iota(getShape(input), dim));
    call.give(1,
              call.scan(BinaryKind::Max,
                        position.where((input == extreme) | input.isNan(), 0),
                        dim));
    return call.finish(extreme);
  };
}

namespace {
/// The argument 'self' with the dimension 'dim' last, or flat if it has none.
class Rows {
public:
  explicit Rows(AtenCall &call) : call(call), rows(call.tensor("self")) {
    dim = call.dim("dim", getRank(rows));
    if (!call.has("dim") || !getRank(rows))
      rows = call.reshape(rows, IndexExpr::product(getShape(rows)));
    rows = call.transpose(rows, dim, -1);
  }

  IndexExpr getLength() const { return getShape(rows).back(); }
  int64_t getLast() const { return getRank(rows) - 1; }
  Formula get() const { return call.of(rows); }

  Value sort(const IndexExpr &count, bool descending) {
    Shape shape = getShape(rows);
    shape.back() = count;
    return ArgsortOp::create(call, getTensorType(shape, call.getI64Type()),
                             rows, descending);
  }

  /// The position of the element that a rising sort would put at `place`.
  Value select(const IndexExpr &place) {
    return call.slice(sort(place + 1, false), getLast(), place, 1);
  }

  Value pick(Value source, Value positions) {
    SmallVector<Value> indices;
    for (int64_t other : llvm::seq(getLast()))
      indices.push_back(call.iota(getShape(positions), other));
    indices.push_back(positions);
    return call.gather(source, indices);
  }

  /// Gives the elements at these positions, and the positions.
  Value give(Value positions) {
    call.give(1, call.transpose(positions, dim, -1));
    return call.finish(call.transpose(pick(rows, positions), dim, -1));
  }

private:
  AtenCall &call;
  Value rows;
  int64_t dim;
};
} // namespace

static Value takeTop(AtenCall &call) {
  Rows rows(call);
  IndexExpr count = call.getResultShape().empty() ? 1 : call.integer("k");
  return rows.give(rows.sort(count, call.number("largest", 1) != 0));
}

static Value takeKth(AtenCall &call) {
  Rows rows(call);
  return rows.give(rows.select(call.integer("k") - 1));
}

/// The lower median. If `skipsNan` is false, the first NaN wins.
static AtenRule median(bool skipsNan) {
  return [=](AtenCall &call) {
    Rows rows(call);
    if (!call.ranges.isAtMost(1, rows.getLength()))
      return call.decline("its rows may be empty");
    IndexExpr length = rows.getLength(), middle = (length - 1).floorDiv(2);
    Formula x = rows.get();
    if (!x.isFloat())
      return rows.give(rows.select(middle));
    if (skipsNan) {
      Formula numbers = call.of(call.reduceKeeping(
          BinaryKind::Add, (~x.isNan()).to(call.getI64Type()), rows.getLast()));
      return rows.give(
          rows.pick(rows.sort(middle + 1, false), (numbers - 1) / 2));
    }
    Formula position = call.of(call.iota(getShape(x), rows.getLast()));
    Formula firstNan = call.of(call.reduceKeeping(
        BinaryKind::Min, position.where(x.isNan(), length), rows.getLast()));
    return rows.give(firstNan.where(firstNan < length, rows.select(middle)));
  };
}

/// A binary search, with a step for each bit of the greatest length.
Formula graft::searchSorted(AtenCall &call, Value sorted, const Formula &wanted,
                            bool right) {
  Shape shape = getShape(wanted);
  IndexExpr length = getShape(sorted).back();
  SmallVector<Value> indices;
  for (int64_t dim : llvm::seq(getRank(sorted) - 1))
    indices.push_back(call.iota(shape, dim));
  indices.emplace_back();
  Formula passed = call.of(call.full(shape, call.getI64Type(), 0.0));
  constexpr int64_t kLongest = int64_t{1} << 40;
  auto longest =
      static_cast<uint64_t>(call.ranges.getMaximum(length).value_or(kLongest));
  for (auto step = static_cast<int64_t>(llvm::bit_floor(longest)); step;
       step /= 2) {
    Formula next = passed + step;
    indices.back() = next.apply(BinaryKind::Min, length) - 1;
    Formula probe = call.of(call.gather(sorted, indices));
    passed = next.where(
        (next <= length) & ~(right ? probe > wanted : probe >= wanted), passed);
  }
  return passed;
}

static AtenRule search(StringRef sequenceName) {
  return [=](AtenCall &call) {
    Type element = call.promote(sequenceName, "self");
    Value sorted = call.convert(call.tensor(sequenceName, 1), element);
    Formula wanted = call.operand("self", element);
    IndexExpr length = getShape(sorted).back();
    if (getRank(sorted) > 1 && getRank(sorted) != getRank(wanted))
      return call.decline("it has rows of another rank");
    if (length != 0 && !call.ranges.isAtMost(1, length))
      return call.decline("its sequence may be empty");
    if (call.has("sorter"))
      sorted = call.gather(
          sorted, selectAlong(call, call.tensor("sorter"), getRank(sorted) - 1)
                      .indices);
    return call.finish(
        searchSorted(call, sorted, wanted,
                     call.flag("right") || call.string("side") == "right"));
  };
}

/// Each step doubles the run of elements that an element has taken in. As in
/// PyTorch, only the result is rounded to f32, since the gradient subtracts
/// large ones from each other.
static Value accumulateLogarithms(AtenCall &call) {
  Formula x = call.computed("self");
  if (call.getResultElement().isF32())
    x = x.to(call.getF64Type());
  if (!getRank(x))
    return call.finish(x);
  int64_t dim = call.dim("dim", getRank(x));
  IndexExpr length = getShape(x)[dim];
  std::optional<int64_t> longest = call.ranges.getMaximum(length);
  if (!longest)
    return call.decline("its length has no bound");
  for (int64_t run = 1; run < *longest; run *= 2) {
    Formula before = call.of(call.slice(
        call.pad(x, dim, run, 0, x.like(-kInfinity)), dim, 0, length));
    Formula high = x.apply(BinaryKind::Max, before);
    Formula gap = x.apply(BinaryKind::Min, before) - high;
    x = (high + gap.apply(UnaryKind::Exp).apply(UnaryKind::Log1p))
            .where(high.apply(UnaryKind::Abs) != kInfinity, high);
  }
  return call.finish(x);
}

void graft::addOrderingRules(AtenRules &rules) {
  rules.add("cumsum", cumulative(BinaryKind::Add));
  rules.add("cumprod", cumulative(BinaryKind::Mul));
  rules.add("logcumsumexp", accumulateLogarithms);
  rules.add("cummax", runningExtreme(BinaryKind::Max));
  rules.add("cummin", runningExtreme(BinaryKind::Min));
  rules.add("sort sort.stable", [](AtenCall &call) {
    Rows rows(call);
    return rows.give(rows.sort(rows.getLength(), call.flag("descending")));
  });
  rules.add("topk", takeTop);
  rules.add("kthvalue", takeKth);
  rules.add("median median.dim", median(/*skipsNan=*/false));
  rules.add("nanmedian nanmedian.dim", median(/*skipsNan=*/true));
  rules.add("searchsorted.Tensor searchsorted.Scalar",
            search("sorted_sequence"));
  rules.add("bucketize.Tensor bucketize.Scalar", search("boundaries"));
}
