//===- Contractions.cpp - Reductions that have kernels of their own -------===//

#include "Importer.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;
using linalg::LinalgOp;

static Loops join(ArrayRef<Loops> groups) {
  Loops all;
  for (const Loops &group : groups)
    all.append(group);
  return all;
}

/// A lifted factor with a dimension for each group. It varies along no others.
static Value arrangeFactor(Importer &b, Value factor, ArrayRef<Loops> groups) {
  Loops loops = join(groups);
  llvm::sort(loops);
  Shape shape = getShape(factor), own;
  shape.insert(shape.begin(), b.extents.size() - shape.size(), 1);
  for (unsigned loop : loops)
    own.push_back(shape[loop]);
  factor = b.broadcast(b.foldReshape(factor, own), b.getExtents(loops));
  return b.arrange({factor, loops}, groups);
}

static std::optional<Labelled> findMatmul(Importer &b, LinalgOp op,
                                          arith::MulFOp product) {
  Value lhs = b.lift(product.getLhs()), rhs = b.lift(product.getRhs());
  auto has = [&](Value factor, unsigned loop) {
    Shape shape = getShape(factor);
    size_t missing = b.extents.size() - shape.size();
    return loop >= missing && shape[loop - missing] == b.extents[loop];
  };
  Loops parallel, depth, batch, rows, columns;
  op.getParallelDims(parallel);
  op.getReductionDims(depth);
  for (unsigned loop : parallel) {
    if (b.extents[loop] == 1 || !has(rhs, loop))
      rows.push_back(loop);
    else
      (has(lhs, loop) ? batch : columns).push_back(loop);
  }
  if (columns.empty() && IndexExpr::product(b.getExtents(rows)) == 1)
    return std::nullopt;
  SmallVector<Loops> left{batch, rows, depth}, right{batch, depth, columns};
  lhs = arrangeFactor(b, lhs, ArrayRef(left).drop_front(batch.empty()));
  rhs = arrangeFactor(b, rhs, ArrayRef(right).drop_front(batch.empty()));
  Loops loops = join({batch, rows, columns});
  return Labelled{b.foldReshape(b.matmul(lhs, rhs), b.getExtents(loops)),
                  loops};
}

namespace {
/// A dimension that is read at `position * stride + tap * dilation`.
struct Slide {
  unsigned dim, position, tap;
  int64_t stride, dilation;
};

/// The first input of an op. A sliding dimension is labelled by its position.
struct SlidingInput : Labelled {
  SmallVector<Slide> slides;
};
} // namespace

/// The loop and the factor, if `expr` is a positive multiple of one.
static std::optional<std::pair<unsigned, int64_t>>
getMultiple(AffineExpr expr) {
  int64_t factor = 1;
  if (expr.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(expr);
    auto number = dyn_cast<AffineConstantExpr>(product.getRHS());
    factor = number ? number.getValue() : 0;
    expr = product.getLHS();
  }
  auto loop = dyn_cast<AffineDimExpr>(expr);
  if (!loop || factor < 1)
    return std::nullopt;
  return std::pair(loop.getPosition(), factor);
}

static std::optional<SlidingInput> findSlides(Importer &b, LinalgOp op) {
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  auto isReduced = [&](unsigned loop) {
    return iterators[loop] == utils::IteratorType::reduction;
  };
  SlidingInput input{{op->getOperand(0), {}}, {}};
  Loops taps;
  for (AffineExpr expr : op.getIndexingMapsArray()[0].getResults()) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
      input.loops.push_back(loop.getPosition());
      continue;
    }
    if (expr.getKind() != AffineExprKind::Add)
      return std::nullopt;
    auto position = getMultiple(cast<AffineBinaryOpExpr>(expr).getLHS());
    auto tap = getMultiple(cast<AffineBinaryOpExpr>(expr).getRHS());
    if (!position || !tap ||
        isReduced(position->first) == isReduced(tap->first))
      return std::nullopt;
    if (isReduced(position->first))
      std::swap(position, tap);
    input.slides.push_back({static_cast<unsigned>(input.loops.size()),
                            position->first, tap->first, position->second,
                            tap->second});
    input.loops.push_back(position->first);
    taps.push_back(tap->first);
  }
  Loops all = join({input.loops, taps});
  if (taps.empty() || llvm::is_contained(b.extents, 0) ||
      DenseSet<unsigned>(all.begin(), all.end()).size() != all.size())
    return std::nullopt;
  // Upstream lets an input be longer than its windows reach.
  for (const Slide &slide : input.slides) {
    IndexExpr first = (b.extents[slide.tap] - 1) * slide.dilation + 1;
    IndexExpr moves = b.extents[slide.position] - 1;
    IndexExpr length = getShape(input.tensor)[slide.dim];
    if ((length - first).floorDiv(slide.stride) != moves)
      input.tensor =
          b.slice(input.tensor, slide.dim, 0, first + moves * slide.stride);
  }
  return input;
}

static std::optional<Labelled> findPool(Importer &b, LinalgOp op,
                                        BinaryKind kind) {
  // One thread takes a pool's window, and many may share a reduction.
  constexpr int64_t kMaxWindow = 256;
  Loops reduced;
  op.getReductionDims(reduced);
  std::optional<SlidingInput> input = findSlides(b, op);
  if (!input || input->slides.size() != reduced.size() ||
      input->loops.size() != op.getNumParallelLoops() ||
      IndexExpr::product(b.getExtents(reduced))
              .getConstant()
              .value_or(INT64_MAX) > kMaxWindow)
    return std::nullopt;
  size_t rank = input->loops.size();
  SmallVector<int64_t> window(rank, 1), stride(rank, 1), dilation(rank, 1);
  for (const Slide &slide : input->slides) {
    window[slide.dim] = b.extents[slide.tap].getConstant().value_or(1);
    stride[slide.dim] = slide.stride;
    dilation[slide.dim] = slide.dilation;
  }
  Value wide = b.widen(input->tensor);
  Value pooled = PoolOp::create(
      b, getTensorType(b.getExtents(input->loops), getElementTypeOrSelf(wide)),
      kind, wide, window, stride, SmallVector<int64_t>(rank), dilation);
  return Labelled{b.convert(pooled, getElementTypeOrSelf(input->tensor)),
                  input->loops};
}

static std::optional<Labelled> findConvolution(Importer &b, LinalgOp op) {
  std::optional<SlidingInput> input = findSlides(b, op);
  AffineMap map = op.getIndexingMapsArray()[1];
  if (!input || !map.isProjectedPermutation())
    return std::nullopt;
  Labelled weight{op->getOperand(1), {}};
  for (unsigned dim : llvm::seq(map.getNumResults()))
    weight.loops.push_back(map.getDimPosition(dim));
  Loops positions, taps, batch, groups, outputs, channels;
  SmallVector<int64_t> stride, dilation;
  for (const Slide &slide : input->slides) {
    if (map.isFunctionOfDim(slide.position) || !map.isFunctionOfDim(slide.tap))
      return std::nullopt;
    positions.push_back(slide.position);
    taps.push_back(slide.tap);
    stride.push_back(slide.stride);
    dilation.push_back(slide.dilation);
  }
  for (auto [loop, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
    if (llvm::is_contained(positions, loop) || llvm::is_contained(taps, loop))
      continue;
    bool inInput = llvm::is_contained(input->loops, loop);
    bool inWeight = map.isFunctionOfDim(loop);
    bool isReduced = iterator == utils::IteratorType::reduction;
    if (inInput && inWeight)
      (isReduced ? channels : groups).push_back(loop);
    else if (!isReduced && (inInput || inWeight))
      (inInput ? batch : outputs).push_back(loop);
    else
      return std::nullopt;
  }
  std::optional<int64_t> numGroups =
      IndexExpr::product(b.getExtents(groups)).getConstant();
  if (!numGroups)
    return std::nullopt;

  SmallVector<Loops> read{batch, join({groups, channels})};
  SmallVector<Loops> filter{join({groups, outputs}), channels};
  Shape shape{IndexExpr::product(b.getExtents(batch)),
              IndexExpr::product(b.getExtents(filter[0]))};
  for (auto [position, tap] : llvm::zip(positions, taps)) {
    read.push_back({position});
    filter.push_back({tap});
    shape.push_back(b.extents[position]);
  }
  Value images = b.arrange(*input, read);
  Value result = ConvolutionOp::create(
      b, getTensorType(shape, getElementTypeOrSelf(images)), images,
      b.arrange(weight, filter), Value(), stride,
      SmallVector<int64_t>(stride.size()), dilation, *numGroups);
  Loops loops = join({batch, groups, outputs, positions});
  return Labelled{b.foldReshape(result, b.getExtents(loops)), loops};
}

std::optional<Labelled> importing::findContraction(Importer &b, LinalgOp op,
                                                   BinaryKind kind,
                                                   Value term) {
  ValueRange inputs =
      op.getBlock()->getArguments().take_front(op.getNumDpsInputs());
  if (!isa<FloatType>(term.getType()))
    return std::nullopt;
  if (!inputs.empty() && term == inputs[0])
    return findPool(b, op, kind);
  auto product = term.getDefiningOp<arith::MulFOp>();
  if (!product || kind != BinaryKind::Add)
    return std::nullopt;
  if (inputs.size() == 2 && llvm::equal(product->getOperands(), inputs))
    if (std::optional<Labelled> convolution = findConvolution(b, op))
      return convolution;
  return findMatmul(b, op, product);
}
