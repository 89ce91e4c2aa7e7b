//===- Rounding.cpp - Weights and inputs of integer products --------------===//
//
// Trained models meet their largest activations with their smallest weights. So
// each input channel's weights are brought to one size, and the activations
// take the factor instead. Then neither side's rounding is ruled by a few
// channels. A vocabulary's rows also share a large mean, which is taken out
// first.
//
//===----------------------------------------------------------------------===//

#include "Rounding.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;

static Formula orOne(const Formula &divisor) {
  return divisor.where(divisor != 0, 1);
}

static Formula findPeaks(TensorBuilder &b, const Formula &values,
                         ArrayRef<int64_t> dims) {
  return values.like(
      b.reduceKeeping(Binary::Max, values.apply(UnaryKind::Abs), dims));
}

std::pair<Value, Value> graft::roundRows(const Formula &rows,
                                         TensorBuilder &b) {
  Formula scales(b, MaterializeOp::create(b, findPeaks(b, rows, 1) / 127.0));
  Formula steps = (rows / scales.where(scales > 0, 1)).apply(UnaryKind::Round);
  // NaN cannot be cast. Its row's scale is not finite, so neither is the
  // result.
  steps = steps.where(steps.apply(UnaryKind::Abs) <= 127, 1);
  return {steps.to(b.getI8Type()), scales};
}

static Formula roundToNibble(const Formula &steps) {
  return steps.apply(UnaryKind::Round)
      .apply(Binary::Max, -8)
      .apply(Binary::Min, 7);
}

/// The largest weight of a group becomes about -8. Of a few such roundings,
/// each with its best scale, this takes the one with the least squared error.
/// That is weighed by each weight's square, since the large ones matter far
/// more.
static Formula findNibbleScales(TensorBuilder &b, const Formula &groups) {
  auto over = [&](Binary kind, Value terms) {
    return groups.like(b.reduceKeeping(kind, terms, 2));
  };
  Formula high = over(Binary::Max, groups), low = over(Binary::Min, groups);
  Formula largest = high.where(high > -low, low);
  Formula unit = groups / orOne(largest);
  std::optional<Formula> best, greatest;
  for (double reach : {-8.0, -7.0, -7.5, -8.5}) {
    Formula weighed = roundToNibble(unit * reach) * unit;
    Formula overlap = over(Binary::Add, weighed * unit * unit);
    Formula scale = overlap / orOne(over(Binary::Add, weighed * weighed));
    Formula gain = overlap * scale;
    best = best ? scale.where(gain > *greatest, *best) : scale;
    greatest = greatest ? gain.apply(Binary::Max, *greatest) : gain;
  }
  return (*best * largest).to(b.getBF16Type());
}

static int64_t chooseGroup(int64_t channels, int64_t bits) {
  constexpr int64_t kSmall = 32, kLarge = 64, kWord = 4;
  if (bits == 4)
    return kSmall;
  if (channels < kSmall)
    return llvm::divideCeilSigned(channels, kWord) * kWord;
  return channels % kLarge ? kSmall : kLarge;
}

/// The scales of a matrix's groups, as stored, and its integers in those
/// groups.
static std::pair<Value, Formula> roundToNibbles(TensorBuilder &b, Value matrix,
                                                int64_t group) {
  Formula groups(b, splitGroups(b, matrix, group));
  Value scales = MaterializeOp::create(
      b, b.reshape(findNibbleScales(b, groups),
                   ArrayRef(getShape(groups)).drop_back()));
  Formula steps = roundToNibble(
      groups / orOne(groups.like(b.widen(b.unsqueeze(scales, 2)))));
  return {scales, steps.where(~steps.isNan(), 0).to(b.getI8Type())};
}

Value graft::storeAsNibbles(TensorBuilder &b, const Formula &rows) {
  int64_t group = chooseGroup(0, 4);
  Value padded = padToMultiple(b, rows, group);
  auto [scales, integers] = roundToNibbles(b, padded, group);
  Shape shape = getShape(padded), pairs{shape[0], shape[1].floorDiv(2), 2};
  auto getHalf = [&, &integers = integers](int64_t half) {
    return Formula(b, b.slice(b.reshape(integers, pairs), 2, half, 1));
  };
  Formula bytes(b, MaterializeOp::create(b, getHalf(0).apply(Binary::Shl, 4) |
                                                (getHalf(1) & 15)));
  // The second of a pair moves up first, so that each keeps its sign.
  Formula shifts = (Formula(b, b.iota(IndexExpr(2), 0)) * 4).to(b.getI8Type());
  Formula steps = bytes.apply(Binary::Shl, shifts).apply(Binary::Shr, 4);
  Formula weights = Formula(b, b.reshape(steps, shape)).to(b.getF32Type()) *
                    b.widen(b.repeatEach(scales, 1, group));
  return b.slice(weights, 1, 0, getShape(rows)[1]);
}

RoundedWeights::RoundedWeights(TensorBuilder &b, Value weights, int64_t bits) {
  // Beside so many outputs, the product with the centres is not felt.
  constexpr int64_t kOutputsToCentre = 8192;
  ArrayRef<int64_t> sizes = cast<ShapedType>(weights.getType()).getShape();
  group = chooseGroup(sizes[2], bits);
  Formula all(b, weights);
  // A weight that is not finite must spoil its own output alone.
  Formula finite = all.where(all.apply(UnaryKind::Abs) < kInfinity, 0);
  if (sizes[0] >= kOutputsToCentre && sizes[1] == 1) {
    centres = MaterializeOp::create(
        b, b.reshape(b.meanKeeping(finite, 0), IndexExpr(sizes[2])));
    all = all - centres;
    finite = finite - centres;
  }
  Formula unit = finite / orOne(findPeaks(b, finite, {1, 2}));
  factors = MaterializeOp::create(
      b, b.reshape(b.unary(UnaryKind::Sqrt, b.meanKeeping(unit * unit, {0, 1})),
                   IndexExpr(sizes[2])));
  Value padded = padToMultiple(b, all / orOne(all.like(factors)), group);
  Shape matrix{sizes[0], getShape(padded)[2] * sizes[1]};
  Formula balanced(b, b.reshape(padded, matrix));

  Value integers;
  if (bits == 8) {
    std::tie(integers, scales) = roundRows(balanced, b);
  } else {
    std::tie(scales, integers) = roundToNibbles(b, balanced, group);
    integers = b.reshape(integers, matrix);
  }
  packed = PackedRows::pack(b, integers, bits);
}

RoundedInput RoundedWeights::roundInput(TensorBuilder &b, Value input) const {
  // Below this, the inverse of a scale would overflow.
  constexpr double kTiny = 1e-35;
  Value padded = padToMultiple(b, Formula(b, input) * factors, group);
  Formula groups(b, splitGroups(b, padded, group));
  Formula peaks = findPeaks(b, groups, getRank(input));
  // What NaN is cast to does not matter, since its scale is not finite.
  Formula steps = (groups * (peaks.like(127) / peaks.apply(Binary::Max, kTiny)))
                      .apply(UnaryKind::Round)
                      .to(b.getI32Type());
  Value offsets = packed.getOffsets(b, steps);
  return {b.reshape(steps.to(b.getI8Type()), getShape(padded)), offsets,
          b.reshape(peaks * (1.0 / 127), getShape(offsets))};
}

Value RoundedWeights::multiply(TensorBuilder &b, const RoundedInput &rows,
                               Value input) const {
  bool hasGroups = packed.bits == 4;
  Formula product(b,
                  packed.multiply(b, rows.integers, rows.offsets, rows.scales,
                                  hasGroups ? scales : Value()));
  if (!hasGroups)
    product = product * b.transpose(scales);
  if (!centres)
    return product;
  return product + b.reduceKeeping(Binary::Add, Formula(b, input) * centres, 1);
}

Value RoundedWeights::gather(TensorBuilder &b, Value rows, Value columns,
                             bool wrap) const {
  // This is the gather that checks the columns, as the others are padded.
  Formula factor(b, b.gather(factors, columns, wrap));
  Formula column(b, columns);
  if (wrap)
    column = column.where(column >= 0, column + getShape(factors)[0]);
  Value number = packed.bits == 4 ? column / group : column.like(0);
  Formula weight = packed.gather(b, rows, column, wrap).to(b.getF32Type()) *
                   b.widen(b.gather(scales, {rows, number}, wrap)) * factor;
  return centres ? weight + b.gather(centres, columns, wrap) : weight;
}
