//===- Convolution.cpp - Rules for convolution and its gradients ----------===//

#include "AtenCall.h"
#include "graft/Dialect/Graft/Transforms/Patches.h"

using namespace mlir;
using namespace graft;

namespace {
/// The arguments of a convolution that are no tensors.
struct Geometry {
  Geometry(AtenCall &call, int64_t rank)
      : call(call), rank(rank), stride(call.constants("stride", rank, 1)),
        padding(call.constants("padding", rank, 0)),
        dilation(call.constants("dilation", rank, 1)),
        groups(std::max<int64_t>(call.constant("groups", 1), 1)) {
    if (llvm::is_contained(stride, 0))
      call.decline("'stride' is not positive");
  }

  Value convolve(Value input, Value weight, Value bias) const;
  Value convolveTransposed(Value input, Value weight, Value bias,
                           const Shape &result) const;
  Value convolveSpread(Value input, Value weight, Value bias,
                       const Shape &result) const;
  Value convolvePhases(Value input, Value weight, Value bias,
                       const Shape &counts, int64_t dim) const;
  Value multiplyPatches(Value input, Value gradient,
                        ArrayRef<int64_t> window) const;
  Value getWeightGradient(Value input, Value gradient,
                          const Shape &weight) const;

  AtenCall &call;
  int64_t rank;
  SmallVector<int64_t> stride, padding, dilation;
  int64_t groups;
};
} // namespace

Value Geometry::convolve(Value input, Value weight, Value bias) const {
  Shape from = getShape(input), kernel = getShape(weight),
        result{from[0], kernel[0]};
  for (int64_t dim : llvm::seq(rank))
    result.push_back((from[dim + 2] + 2 * padding[dim] -
                      (kernel[dim + 2] - 1) * dilation[dim] - 1)
                         .floorDiv(stride[dim]) +
                     1);
  return ConvolutionOp::create(
      call, getTensorType(result, getElementTypeOrSelf(input)), input, weight,
      bias, stride, padding, dilation, groups);
}

/// Splits the dimension `split`, one of the first two, into groups, and gives
/// `[groups * second, first, ...]` or `[second, groups * first, ...]`.
static Value swapWithinGroups(AtenCall &call, Value tensor, int64_t groups,
                              int64_t split) {
  Shape shape = getShape(tensor), grouped = shape;
  grouped[split] = shape[split].floorDiv(groups);
  grouped.insert(grouped.begin() + split, groups);
  Value swapped =
      call.transpose(call.reshape(tensor, grouped), split ? 0 : 1, 2);
  shape[1] = split ? shape[0] * groups : grouped[1];
  shape[0] = split ? grouped[2] : grouped[2] * groups;
  return call.reshape(swapped, shape);
}

/// A convolution with the flipped kernel, over the input spread out by zeros.
Value Geometry::convolveSpread(Value input, Value weight, Value bias,
                               const Shape &result) const {
  Value zero = call.full({}, getElementTypeOrSelf(input), 0.0);
  Geometry plain = *this;
  plain.stride.assign(rank, 1);
  plain.padding.assign(rank, 0);
  // One tap may as well come before the zeros.
  bool comesFirst = !bias && IndexExpr::product(
                                 ArrayRef(getShape(weight)).drop_front(2)) == 1;
  if (comesFirst)
    input = plain.convolve(input, weight, bias);
  for (int64_t dim : llvm::seq<int64_t>(2, rank + 2)) {
    IndexExpr size = getShape(weight)[dim],
              reach = (size - 1) * dilation[dim - 2];
    weight = call.slice(weight, dim, size - 1, size, -1);
    Shape spread = getShape(input);
    spread[dim] = spread[dim] * stride[dim - 2];
    input = call.reshape(call.pad(call.unsqueeze(input, dim + 1), dim + 1, 0,
                                  stride[dim - 2] - 1, zero),
                         spread);
    // No result reads beyond this margin, whatever the sizes are.
    input = call.pad(input, dim, reach,
                     reach + std::max(stride[dim - 2], dilation[dim - 2]) +
                         padding[dim - 2],
                     zero);
    input = call.slice(input, dim, padding[dim - 2], result[dim] + reach);
  }
  return comesFirst ? input : plain.convolve(input, weight, bias);
}

/// Result `q * stride + phase`, before the padding is cut off, meets only the
/// taps `phase + j * stride`, with the inputs `q - j`. So the phases that have
/// equally many taps are the output channels of one plain convolution.
///
/// The weight is `[groups, phases..., outputs, inputs, kernel...]`, with the
/// phases of the dimensions before `dim`. The result is `[n, groups, phases...,
/// outputs, q...]`.
Value Geometry::convolvePhases(Value input, Value weight, Value bias,
                               const Shape &counts, int64_t dim) const {
  Shape shape = getShape(weight), result(ArrayRef(shape).take_front(rank + 2));
  Type element = getElementTypeOrSelf(input);
  if (dim == rank) {
    Shape filters(ArrayRef(shape).take_back(rank + 2)), spread(rank + 2, 1);
    filters[0] = IndexExpr::product(result);
    spread.front() = result.front();
    spread.back() = result.back();
    if (bias)
      bias = call.reshape(call.broadcast(call.reshape(bias, spread), result),
                          filters[0]);
    result.insert(result.begin(), getShape(input)[0]);
    result.append(counts);
    Geometry plain = *this;
    plain.stride.assign(rank, 1);
    plain.padding.assign(rank, 0);
    return call.reshape(
        plain.convolve(input, call.reshape(weight, filters), bias), result);
  }
  int64_t step = stride[dim], along = rank + 3 + dim;
  int64_t size = shape[along].getConstant().value_or(0);
  SmallVector<Value> parts;
  for (auto [first, end] :
       {std::pair(int64_t{0}, size % step), {size % step, step}}) {
    int64_t taps = llvm::divideCeilSigned(size - first, step);
    if (first == end)
      continue;
    SmallVector<Value> phases;
    for (int64_t phase : llvm::seq(first, end))
      phases.push_back(
          call.slice(weight, along, phase + (taps - 1) * step, taps, -step));
    int64_t reach = (taps - 1) * dilation[dim],
            before = reach - padding[dim] / step;
    Value padded =
        call.pad(input, dim + 2, before,
                 counts[dim] + reach - before - getShape(input)[dim + 2],
                 call.full({}, element, 0.0));
    parts.push_back(convolvePhases(padded, call.concat(phases, dim + 1), bias,
                                   counts, dim + 1));
  }
  return call.concat(parts, dim + 2);
}

Value Geometry::convolveTransposed(Value input, Value weight, Value bias,
                                   const Shape &result) const {
  weight = swapWithinGroups(call, weight, groups, 0);
  Shape kernel = getShape(weight), counts;
  Shape woven{result[0], result[1]};
  SmallVector<int64_t> order{0, 1, rank + 2};
  for (int64_t dim : llvm::seq(rank)) {
    int64_t step = stride[dim];
    IndexExpr length = getShape(input)[dim + 2];
    counts.push_back((result[dim + 2] + padding[dim] % step).ceilDiv(step));
    // Each phase must have a tap, and the margins must be fixed.
    bool isFixed = (counts.back() - length).getConstant().has_value();
    if (kernel[dim + 2].getConstant().value_or(0) < step ||
        (step > 1 && dilation[dim] > 1) || !isFixed)
      return convolveSpread(input, weight, bias, result);
    woven.push_back(counts.back() * step);
    order.append({rank + 3 + dim, 2 + dim});
  }
  kernel[0] = kernel[0].floorDiv(groups);
  kernel.insert(kernel.begin(), rank, 1);
  kernel.insert(kernel.begin(), groups);
  Value phases =
      convolvePhases(input, call.reshape(weight, kernel), bias, counts, 0);
  Value whole = call.reshape(call.permute(phases, order), woven);
  for (int64_t dim : llvm::seq(rank))
    whole =
        call.slice(whole, dim + 2, padding[dim] % stride[dim], result[dim + 2]);
  return whole;
}

/// The forward GEMM's patches, transposed, times the gradient. Both are read
/// with their channels last, as they lie. It gives `[groups, taps * inputs,
/// outputs]`.
Value Geometry::multiplyPatches(Value input, Value gradient,
                                ArrayRef<int64_t> window) const {
  SmallVector<int64_t> order = getOrderWithLast(rank + 2, 1);
  Value padded = call.permute(input, order),
        zero = call.full({}, getElementTypeOrSelf(input), 0.0);
  for (int64_t dim : llvm::seq(rank))
    padded = call.pad(padded, dim + 1, padding[dim], padding[dim], zero);
  gradient = call.permute(gradient, order);
  bool isDepthwise = groups > 1 && getShape(input)[1] == groups;
  if (isDepthwise)
    padded = MaterializeOp::create(call, padded);
  Shape shape = getShape(gradient);
  Value patches =
      getPatches(call, padded, window, stride, dilation, shape, groups);
  IndexExpr outputs = shape.back().floorDiv(groups);
  if (!isDepthwise) {
    Value rows =
        call.reshape(gradient, {getShape(patches)[1], groups, outputs});
    return call.matmul(call.widen(call.transpose(patches)),
                       call.widen(call.transpose(rows, 0, 1)));
  }
  // The vectors run across the groups. Each line of the image is summed first,
  // which needs no division and finds all its taps in the cache.
  IndexExpr lines = IndexExpr::product(ArrayRef(shape).drop_back(2)),
            length = shape.end()[-2], taps = getShape(patches)[2];
  Formula elements = call.of(call.widen(
      call.permute(call.reshape(patches, {groups, lines, length, taps, 1}),
                   {1, 3, 4, 2, 0})));
  Value factors = call.widen(
      call.permute(call.reshape(gradient, {lines, 1, length, groups, outputs}),
                   {0, 1, 4, 2, 3}));
  Value sums = call.reduce(BinaryKind::Add, elements * factors, 3);
  return call.permute(call.reduce(BinaryKind::Add, sums, 0), {2, 0, 1});
}

Value Geometry::getWeightGradient(Value input, Value gradient,
                                  const Shape &weight) const {
  RankedTensorType type = getTensorType(weight, getElementTypeOrSelf(input));
  if (type.hasStaticShape() && type.getNumElements()) {
    Value sums =
        multiplyPatches(input, gradient, type.getShape().drop_front(2));
    IndexExpr taps = IndexExpr::product(ArrayRef(weight).drop_front(2));
    sums = call.reshape(sums,
                        {groups, taps, weight[1], weight[0].floorDiv(groups)});
    return call.reshape(call.permute(sums, {0, 3, 2, 1}), weight);
  }
  // The gradient acts as a kernel, with the batch in the place of the channels.
  Geometry swapped = *this;
  std::swap(swapped.stride, swapped.dilation);
  Value sums = swapped.convolve(swapWithinGroups(call, input, groups, 1),
                                call.transpose(gradient, 0, 1), {});
  for (int64_t dim : llvm::seq<int64_t>(2, rank + 2))
    sums = call.slice(sums, dim, 0, weight[dim]);
  return call.transpose(sums, 0, 1);
}

static Value convolution(AtenCall &call) {
  Value input = call.tensor("input", 3), weight = call.tensor("weight", 3);
  Value bias = call.has("bias") ? call.tensor("bias") : Value();
  Geometry geometry(call, getRank(input) - 2);
  Shape result = call.getResultShape();
  if (call.isDeclined() || getRank(weight) != getRank(input) ||
      result.size() != getShape(input).size())
    return call.decline("its tensors differ in rank");
  return call.flag("transposed")
             ? geometry.convolveTransposed(input, weight, bias, result)
             : geometry.convolve(input, weight, bias);
}

static Value convolutionBackward(AtenCall &call) {
  Value gradient = call.tensor("grad_output", 3),
        input = call.tensor("input", 3);
  Value weight = call.tensor("weight", 3);
  Geometry geometry(call, getRank(input) - 2);
  if (call.isDeclined() || getRank(weight) != getRank(input) ||
      getRank(gradient) != getRank(input))
    return call.decline("its tensors differ in rank");
  bool transposed = call.flag("transposed");
  if (call.isResultUsed(1))
    call.give(1, geometry.getWeightGradient(transposed ? gradient : input,
                                            transposed ? input : gradient,
                                            getShape(weight)));
  if (call.isResultUsed(2)) {
    auto dims = llvm::to_vector(llvm::seq(getRank(gradient)));
    dims.erase(dims.begin() + 1);
    call.give(2, call.reduce(BinaryKind::Add, gradient, dims));
  }
  if (!call.isResultUsed(0))
    return {};
  if (!transposed)
    return geometry.convolveTransposed(gradient, weight, {}, getShape(input));
  Value result = geometry.convolve(gradient, weight, {});
  for (int64_t dim : llvm::seq<int64_t>(2, getRank(input)))
    result = call.slice(result, dim, 0, getShape(input)[dim]);
  return result;
}

void graft::addConvolutionRules(AtenRules &rules) {
  rules.add("convolution", convolution);
  rules.add("convolution_backward", convolutionBackward);
}
