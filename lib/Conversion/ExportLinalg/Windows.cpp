//===- Windows.cpp - Convolution and pooling ------------------------------===//

#include "Export.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace graft;
using namespace graft::exporting;

/// Pads the last dimensions until every window of the op lies inside, with the
/// value that a reduction of that kind ignores.
template <typename Op>
static Value pad(TensorBuilder &b, Op op, ArrayRef<IndexExpr> window,
                 BinaryKind kind) {
  Value input = b.widen(op.getInput());
  Shape from = getShape(input), to = from, result = getShape(op.getType());
  Shape low(from.size()), high(from.size());
  for (auto [at, size] : llvm::enumerate(window)) {
    size_t dim = from.size() - window.size() + at;
    low[dim] = high[dim] = op.getPadding()[at];
    // A pool's last window may overhang its padding.
    IndexExpr end = (result[dim] - 1) * op.getStride()[at] +
                    (size - 1) * op.getDilation()[at] + 1;
    if (isa<PoolOp>(op))
      high[dim] = IndexExpr::max(end - low[dim] - from[dim], 0);
    to[dim] = low[dim] + from[dim] + high[dim];
  }
  if (to == from)
    return input;
  Type element = getElementTypeOrSelf(input);
  Value filler = arith::ConstantOp::create(b, getNeutralElement(kind, element));
  SmallVector<OpFoldResult> before = buildSizes(b, low);
  return tensor::PadOp::create(b, getTensorType(to, element), input, before,
                               buildSizes(b, high), filler);
}

template <typename Named>
static Value buildNamed(TensorBuilder &b, Value input, Value window,
                        Value start, ArrayRef<int64_t> stride,
                        ArrayRef<int64_t> dilation) {
  return Named::create(b, start.getType(), ValueRange{input, window}, start,
                       b.getI64TensorAttr(stride), b.getI64TensorAttr(dilation))
      .getResult(0);
}

/// A pooling, or else a convolution with a dimension for its groups, in a form
/// that has no name. The loops of `start` come first, and the window's last.
static Value buildUnnamed(TensorBuilder &b, Value input, Value window,
                          Value start, ArrayRef<int64_t> stride,
                          ArrayRef<int64_t> dilation,
                          std::optional<BinaryKind> pooling) {
  auto loop = [&](size_t position) { return b.getAffineDimExpr(position); };
  size_t rank = getRank(start), spatial = stride.size(), first = rank;
  SmallVector<AffineExpr> read, taps, written;
  if (!pooling) {
    read = {loop(0), loop(1), loop(first)};
    taps = {loop(1), loop(2), loop(first++)};
  }
  for (size_t at : llvm::seq(spatial)) {
    taps.push_back(loop(first + at));
    read.push_back(loop(rank - spatial + at) * stride[at] +
                   taps.back() * dilation[at]);
  }
  llvm::append_range(written, llvm::map_range(llvm::seq(rank), loop));
  SmallVector iterators(rank, utils::IteratorType::parallel);
  iterators.resize(first + spatial, utils::IteratorType::reduction);
  auto buildBody = [&](OpBuilder &nested, Location location, ValueRange args) {
    ImplicitLocOpBuilder inner(location, nested);
    Value term = pooling
                     ? args[0]
                     : buildBinary(inner, BinaryKind::Mul, args[0], args[1]);
    linalg::YieldOp::create(
        inner,
        buildBinary(inner, pooling.value_or(BinaryKind::Add), args[2], term));
  };
  SmallVector<AffineMap> maps;
  for (ArrayRef<AffineExpr> results : {read, taps, written})
    maps.push_back(
        AffineMap::get(iterators.size(), 0, results, b.getContext()));
  return linalg::GenericOp::create(b, start.getType(),
                                   ValueRange{input, window}, start, maps,
                                   iterators, buildBody)
      .getResult(0);
}

static Value convolve(TensorBuilder &b, ConvolutionOp op) {
  Value weight = b.widen(op.getWeight());
  Shape taps = getShape(weight), result = getShape(op.getType());
  Value input = pad(b, op, ArrayRef(taps).drop_front(2), BinaryKind::Add);
  ArrayRef<int64_t> stride = op.getStride(), dilation = op.getDilation();
  auto start = [&] {
    return buildStart(b, BinaryKind::Add, result, getElementTypeOrSelf(input));
  };
  int64_t groups = op.getGroupsAttr().getInt();
  if (groups == 1 && stride.size() <= 3) {
    auto build = std::array{buildNamed<linalg::Conv1DNcwFcwOp>,
                            buildNamed<linalg::Conv2DNchwFchwOp>,
                            buildNamed<linalg::Conv3DNcdhwFcdhwOp>};
    return build[stride.size() - 1](b, input, weight, start(), stride,
                                    dilation);
  }
  if (stride.size() == 2 && taps[0] == groups && taps[1] == 1) {
    weight = b.reshape(weight, {groups, taps[2], taps[3]});
    return buildNamed<linalg::DepthwiseConv2DNchwChwOp>(
        b, input, weight, start(), stride, dilation);
  }
  auto split = [&](Shape shape, size_t dim) {
    shape[dim] = shape[dim].floorDiv(groups);
    shape.insert(shape.begin() + dim, groups);
    return shape;
  };
  input = b.reshape(input, split(getShape(input), 1));
  weight = b.reshape(weight, split(taps, 0));
  result = split(result, 1);
  if (stride.size() == 2)
    return buildNamed<linalg::Conv2DNgchwGfchwOp>(b, input, weight, start(),
                                                  stride, dilation);
  return buildUnnamed(b, input, weight, start(), stride, dilation, {});
}

static Value lower(TensorBuilder &b, ConvolutionOp op) {
  Shape shape = getShape(op.getType());
  Formula result(b, b.reshape(convolve(b, op), shape));
  if (!op.getBias())
    return result;
  Shape channels(shape.size() - 1, 1);
  channels[0] = shape[1];
  return result + b.reshape(b.widen(op.getBias()), channels);
}

static Value lower(TensorBuilder &b, PoolOp op) {
  Shape window(op.getWindow().begin(), op.getWindow().end());
  BinaryKind kind = op.getKind();
  Value input = pad(b, op, window, kind);
  Type element = getElementTypeOrSelf(input);
  Shape shape = getShape(op.getType());
  Value start = buildStart(b, kind, shape, element);
  ArrayRef<int64_t> stride = op.getStride(), dilation = op.getDilation();
  auto isPlain = [&](size_t dim) {
    return window[dim] == 1 && stride[dim] == 1 &&
           getShape(input)[dim] == shape[dim];
  };
  bool isMax = kind == BinaryKind::Max;
  if ((shape.size() != 3 && shape.size() != 4) || !isPlain(0) || !isPlain(1) ||
      (!isMax && kind != BinaryKind::Add) || !isa<FloatType>(element))
    return buildUnnamed(b, input, buildEmpty(b, getTensorType(window, element)),
                        start, stride, dilation, kind);
  auto build = std::array{buildNamed<linalg::PoolingNcwSumOp>,
                          buildNamed<linalg::PoolingNcwMaxOp>,
                          buildNamed<linalg::PoolingNchwSumOp>,
                          buildNamed<linalg::PoolingNchwMaxOp>};
  Value taps =
      buildEmpty(b, getTensorType(ArrayRef(window).drop_front(2), element));
  return build[2 * (shape.size() - 3) + isMax](
      b, input, taps, start, stride.drop_front(2), dilation.drop_front(2));
}

void exporting::lowerWindows(func::FuncOp function) {
  replaceEach<ConvolutionOp, PoolOp>(
      function, [](TensorBuilder &b, auto op) { return lower(b, op); });
}
