//===- Pooling.cpp - Rules for pooling ------------------------------------===//

#include "AtenCall.h"
#include "graft/Dialect/Graft/Transforms/Windows.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

/// The windows over the argument 'self' that give a tensor of shape `pooled`.
static std::optional<Windows> getWindows(AtenCall &call, int64_t rank,
                                         const Shape &pooled) {
  Shape input = getShape(call.tensor("self", rank + 1));
  SmallVector<int64_t> kernel = call.constants("kernel_size", rank, {});
  if (pooled.size() != input.size())
    call.decline("it changes the rank");
  if (call.isDeclined())
    return std::nullopt;
  return Windows{input,
                 Shape(kernel.begin(), kernel.end()),
                 Shape(ArrayRef(pooled).take_back(rank)),
                 call.constants("stride", rank, kernel),
                 call.constants("padding", rank, 0),
                 call.constants("dilation", rank, 1),
                 call.flag("ceil_mode")};
}

/// Where in its plane the maximum of each window lies: the first, or the last
/// NaN. `flat` is -1 for the padding.
static Value findMaximum(AtenCall &call, const Formula &elements, Value maximum,
                         const Formula &flat, ArrayRef<int64_t> dims) {
  Formula first = call.of(call.reduceKeeping(
      BinaryKind::Min,
      flat.where((elements == maximum) & (flat >= 0), INT64_MAX), dims));
  Formula lastNan = call.of(call.reduceKeeping(
      BinaryKind::Max, flat.where(elements.isNan(), -1), dims));
  return lastNan.where(lastNan >= 0, first);
}

static Value getLowest(AtenCall &call, const Formula &like) {
  if (like.isFloat())
    return like.like(-kInfinity);
  return like.like(llvm::minIntN(like.getElement().getIntOrFloatBitWidth()));
}

/// Gives the maxima and their positions from a slice for each tap, which are
/// all read in one pass, in whatever layout the input has.
static std::pair<Value, Value> compareTaps(AtenCall &call,
                                           const Windows &windows,
                                           const Formula &input,
                                           ArrayRef<int64_t> kernel) {
  int64_t rank = windows.getSpatialRank(), leading = windows.getLeadingRank();
  Value padded = input;
  Shape pitches = getContiguousStrides(ArrayRef(windows.input).take_back(rank));
  // Where each window starts, and how far into it the first real element is.
  Formula corner = call.of(call.size(0, call.getI64Type())), offset = corner;
  for (int64_t dim : llvm::seq(rank)) {
    int64_t before = windows.padding[dim], dilation = windows.dilation[dim];
    int64_t after = before + (windows.overhangs ? windows.stride[dim] - 1 : 0);
    padded =
        call.pad(padded, leading + dim, before, after, getLowest(call, input));
    Formula start =
        call.of(call.iota(windows.result, dim)) * windows.stride[dim] - before;
    Formula skipped = ((-start).apply(BinaryKind::Max, 0) + (dilation - 1)) /
                      dilation * dilation;
    corner = corner + start * pitches[dim];
    offset = offset + skipped * pitches[dim];
  }
  Formula maximum = call.of(getLowest(call, input));
  SmallVector<int64_t> steps = computeStrides(kernel);
  for (int64_t tap : llvm::seq(computeProduct(kernel))) {
    Value elements = padded;
    IndexExpr own = 0;
    for (auto [dim, step] :
         llvm::zip(llvm::seq(rank), delinearize(tap, steps))) {
      int64_t first = step * windows.dilation[dim];
      elements = call.slice(elements, leading + dim, first, windows.result[dim],
                            windows.stride[dim]);
      own = own + pitches[dim] * first;
    }
    Formula candidate = call.of(elements),
            wins = (candidate > maximum) | candidate.isNan();
    maximum = candidate.where(wins, maximum);
    offset = offset.like(own).where(wins, offset);
  }
  return {maximum, corner + offset};
}

static AtenRule maxPool(int64_t rank) {
  return [=](AtenCall &call) {
    std::optional<Windows> windows =
        getWindows(call, rank, call.getResultShape());
    if (!windows)
      return Value();
    Formula input = call.tensor("self");
    if (!call.isResultUsed(1))
      return call.finish(windows->reduce(call, BinaryKind::Max, input,
                                         getLowest(call, input)));
    constexpr int64_t kFewTaps = 9;
    if (auto kernel = call.constants("kernel_size", rank, {});
        computeProduct(kernel) && computeProduct(kernel) <= kFewTaps) {
      auto [maximum, position] = compareTaps(call, *windows, input, kernel);
      call.give(1, position);
      return call.finish(maximum);
    }
    Formula elements =
        call.of(windows->read(call, input, getLowest(call, input)));
    Value maximum =
        call.reduceKeeping(BinaryKind::Max, elements, windows->getKernelDims());
    Formula flat = call.of(call.size(0, call.getI64Type())), inside = flat == 0;
    for (int64_t dim : llvm::seq(rank)) {
      Formula position =
          windows->getPosition(call, dim) - windows->padding[dim];
      IndexExpr size = windows->input[windows->getLeadingRank() + dim];
      flat = flat * size + position;
      inside = inside & (position >= 0) & (position < size);
    }
    call.give(1, findMaximum(call, elements, maximum, flat.where(inside, -1),
                             windows->getKernelDims()));
    return call.finish(maximum);
  };
}

/// Moves each element to the position in its plane that 'indices' gives.
static AtenRule unpool(int64_t rank, StringRef name,
                       std::optional<BinaryKind> combiner) {
  return [=](AtenCall &call) {
    Shape shape = call.getResultShape();
    Value updates = call.tensor(name, rank + 1);
    if (static_cast<int64_t>(shape.size()) != getRank(updates))
      return call.decline("it changes the rank");
    auto flatten = [&](ArrayRef<IndexExpr> sizes) {
      Shape flat(sizes.drop_back(rank));
      flat.push_back(IndexExpr::product(sizes.take_back(rank)));
      return flat;
    };
    Shape planes = flatten(getShape(updates));
    Value zeros = call.full(flatten(shape), call.getResultElement(), 0.0);
    SmallVector<Value> indices;
    for (int64_t dim : llvm::seq(getRank(zeros) - 1))
      indices.push_back(call.iota(planes, dim));
    indices.push_back(
        call.reshape(call.indices(call.tensor("indices")), planes));
    return call.finish(
        call.scatter(call.reshape(updates, planes), zeros, indices, combiner));
  };
}

/// How many elements each window averages over, in the shape of the results.
static Formula getDivisor(AtenCall &call, const Windows &windows) {
  if (call.has("divisor_override"))
    return call.operand("divisor_override", call.getI64Type());
  Formula count = call.of(call.size(1, call.getI64Type()));
  bool countsPadding = call.number("count_include_pad", 1) != 0;
  for (int64_t dim : llvm::seq(windows.getSpatialRank())) {
    int64_t margin = countsPadding ? windows.padding[dim] : 0;
    Formula start =
        call.of(call.iota(windows.result, dim)) * windows.stride[dim] -
        windows.padding[dim];
    Formula end =
        (start + windows.kernel[dim])
            .apply(BinaryKind::Min,
                   windows.input[windows.getLeadingRank() + dim] + margin);
    count = count * (end - start.apply(BinaryKind::Max, -margin));
  }
  return count;
}

static AtenRule averagePool(int64_t rank) {
  return [=](AtenCall &call) {
    std::optional<Windows> windows =
        getWindows(call, rank, call.getResultShape());
    if (!windows)
      return Value();
    Formula input = call.computed("self");
    Formula sums =
        call.of(windows->reduce(call, BinaryKind::Add, input, input.like(0)));
    return call.finish(sums / getDivisor(call, *windows).to(sums.getElement()));
  };
}

static AtenRule averagePoolBackward(int64_t rank) {
  return [=](AtenCall &call) {
    Formula gradient = call.computed("grad_output");
    std::optional<Windows> windows = getWindows(call, rank, getShape(gradient));
    if (!windows)
      return Value();
    Shape shape = windows->getShape();
    for (int64_t dim : windows->getKernelDims())
      shape[dim] = 1;
    Value share =
        gradient / getDivisor(call, *windows).to(gradient.getElement());
    return call.finish(windows->accumulate(call, call.reshape(share, shape)));
  };
}

/// Adds the columns of a matrix up as the windows of an image.
static Value fold(AtenCall &call) {
  Shape image = call.getResultShape();
  SmallVector<int64_t> kernel = call.constants("kernel_size", 2, {});
  Windows windows{image,
                  Shape(kernel.begin(), kernel.end()),
                  {},
                  call.constants("stride", 2, 1),
                  call.constants("padding", 2, 0),
                  call.constants("dilation", 2, 1)};
  if (call.isDeclined() || image.size() < 3)
    return call.decline("its result is no image");
  for (size_t dim : {0, 1})
    windows.result.push_back((image[image.size() - 2 + dim] +
                              2 * windows.padding[dim] -
                              (kernel[dim] - 1) * windows.dilation[dim] - 1)
                                 .floorDiv(windows.stride[dim]) +
                             1);
  Formula columns = call.tensor("self", 2);
  // The sizes agree, but symbolic ones may not look alike.
  Value windowed = call.slice(columns, getRank(columns) - 1, 0,
                              IndexExpr::product(windows.result));
  return call.finish(
      windows.accumulate(call, call.reshape(windowed, windows.getShape())));
}

namespace {
/// The windows of an adaptive pooling along one dimension.
struct Stretch {
  Stretch(AtenCall &call, const Shape &shape, int64_t dim,
          const IndexExpr &from, const IndexExpr &to)
      : start(call.of(call.iota(shape, dim)) * from / to),
        end(((call.of(call.iota(shape, dim)) + 1) * from + (to - 1)) / to) {}

  Formula start, end;
};
} // namespace

/// No window is longer than this.
static IndexExpr getLongest(const IndexExpr &from, const IndexExpr &to) {
  return from.isMultipleOf(to) ? from.floorDiv(to) : from.ceilDiv(to) + 1;
}

/// Pools along one dimension, which reads whole rows of those after it.
static Formula poolAlong(AtenCall &call, BinaryKind kind, const Formula &input,
                         int64_t dim, const IndexExpr &count) {
  Shape shape = getShape(input);
  IndexExpr length = std::exchange(shape[dim], count);
  if (length == count)
    return input;
  shape.insert(shape.begin() + dim, getLongest(length, count));
  Stretch stretch(call, shape, dim + 1, length, count);
  Formula position = stretch.start + call.iota(shape, dim);
  SmallVector<Value> indices;
  for (int64_t other : llvm::seq(getRank(input)))
    indices.push_back(call.iota(shape, other + (other > dim)));
  indices[dim] = position.apply(BinaryKind::Min, stretch.end - 1);
  Formula elements = call.of(call.gather(input, indices));
  if (kind == BinaryKind::Add)
    elements = elements.where(position < stretch.end, 0);
  return call.of(call.reduce(kind, elements, dim));
}

static AtenRule adaptivePool(int64_t rank, BinaryKind kind) {
  return [=](AtenCall &call) {
    Formula input = call.computed("self");
    Shape from = getShape(input), to = call.getResultShape();
    if (from.size() != to.size() || getRank(input) < rank)
      return call.decline("it changes the rank");
    if (IndexExpr::product(to) == 0)
      return call.full(to, call.getResultElement(), 0.0);
    int64_t leading = getRank(input) - rank;
    if (kind == BinaryKind::Add || !call.isResultUsed(1)) {
      Formula count = call.of(call.size(1, call.getI64Type()));
      for (int64_t dim : llvm::seq(leading, leading + rank)) {
        input = poolAlong(call, kind, input, dim, to[dim]);
        Stretch whole(call, to, dim, from[dim], to[dim]);
        count = count * (whole.end - whole.start);
      }
      return call.finish(kind == BinaryKind::Add
                             ? input / count.to(input.getElement())
                             : input);
    }
    Windows windows{from, {}, Shape(ArrayRef(to).take_back(rank)), {}, {}, {}};
    for (int64_t dim : llvm::seq(leading, leading + rank))
      windows.kernel.push_back(getLongest(from[dim], to[dim]));
    Shape shape = windows.getShape();
    SmallVector<Value> indices;
    for (int64_t dim : llvm::seq(leading))
      indices.push_back(call.iota(shape, dim));
    Formula flat = call.of(call.size(0, call.getI64Type()));
    for (int64_t dim : llvm::seq(leading, leading + rank)) {
      Stretch stretch(call, shape, dim + rank, from[dim], to[dim]);
      Formula position = stretch.start + call.iota(shape, dim);
      indices.push_back(position.apply(BinaryKind::Min, stretch.end - 1));
      flat = flat * from[dim] + indices.back();
    }
    Formula elements = call.of(call.gather(input, indices));
    SmallVector<int64_t> dims = windows.getKernelDims();
    Value maximum = call.reduceKeeping(kind, elements, dims);
    call.give(1, findMaximum(call, elements, maximum, flat, dims));
    return call.finish(maximum);
  };
}

/// Each dimension in turn hands a share to the elements that its windows cover.
static AtenRule adaptiveAverageBackward(int64_t rank) {
  return [=](AtenCall &call) {
    Formula gradient = call.computed("grad_output");
    Shape from = call.getResultShape();
    if (from.size() != getShape(gradient).size() || getRank(gradient) < rank)
      return call.decline("it changes the rank");
    for (int64_t dim : llvm::seq(getRank(gradient) - rank, getRank(gradient))) {
      Shape shape = getShape(gradient);
      shape.insert(shape.begin() + dim + 1, from[dim]);
      Stretch stretch(call, shape, dim, from[dim], shape[dim]);
      Formula position = call.of(call.iota(shape, dim + 1));
      Formula share = call.of(call.unsqueeze(gradient, dim + 1)) /
                      (stretch.end - stretch.start).to(gradient.getElement());
      Value covered = (position >= stretch.start) & (position < stretch.end);
      gradient =
          call.of(call.reduce(BinaryKind::Add, share.where(covered, 0), dim));
    }
    return call.finish(gradient);
  };
}

void graft::addPoolingRules(AtenRules &rules) {
  rules.add("col2im", fold);
  for (int64_t rank : {2, 3}) {
    auto add = [&](StringRef prefix, StringRef suffix, const AtenRule &rule) {
      rules.add((prefix + Twine(rank) + "d" + suffix).str(), rule);
    };
    add("max_pool", "_with_indices", maxPool(rank));
    add("max_pool", "_with_indices_backward",
        unpool(rank, "grad_output", BinaryKind::Add));
    add("max_unpool", "", unpool(rank, "self", {}));
    add("avg_pool", "", averagePool(rank));
    add("avg_pool", "_backward", averagePoolBackward(rank));
    add("_adaptive_avg_pool", "", adaptivePool(rank, BinaryKind::Add));
    add("_adaptive_avg_pool", "_backward", adaptiveAverageBackward(rank));
    add("adaptive_max_pool", "", adaptivePool(rank, BinaryKind::Max));
    for (StringRef kind : {"adaptive_max_pool", "fractional_max_pool"})
      add(kind, "_backward", unpool(rank, "grad_output", BinaryKind::Add));
  }
}
