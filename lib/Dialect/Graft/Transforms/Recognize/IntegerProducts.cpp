//===- IntegerProducts.cpp - Layers that are quantized already ------------===//
//
// torchao writes a quantized layer as a float one between dequantized tensors.
// Its scales and zero points are the same along each group, so they can be
// applied to the sums of integer products instead.
//
//===----------------------------------------------------------------------===//

#include "Recognizers.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/IntegerProduct.h"

using namespace mlir;
using namespace graft;

namespace {
/// `(integers - zeros) * scales`, in a shape whose last dimension is a group.
struct Dequantized {
  /// Each has that shape, but for a group of one in the last two. `zeros` may
  /// be null.
  Value integers, zeros, scales;
  int64_t group;
};
} // namespace

/// Goes back through reshapes, and casts to a float from a float or an integer.
static Value skipReshapes(Value tensor) {
  while (tensor.getDefiningOp<ReshapeOp>() ||
         (tensor.getDefiningOp<CastOp>() &&
          isa<FloatType>(getElementTypeOrSelf(tensor))))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// What a tensor repeats along its last dimension alone, or null.
static Value findPerGroup(Value tensor) {
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  Shape shape = getShape(tensor);
  shape.back() = 1;
  return broadcast && getShape(broadcast.getInput()) == shape
             ? broadcast.getInput()
             : Value();
}

static std::optional<Dequantized> findDequantized(Value matrix) {
  auto product = skipReshapes(matrix).getDefiningOp<BinaryOp>();
  if (!product || product.getKind() != BinaryKind::Mul || !getRank(product) ||
      !isa<FloatType>(product.getType().getElementType()))
    return std::nullopt;
  Dequantized found{skipReshapes(product.getLhs()), Value(),
                    findPerGroup(product.getRhs()),
                    product.getType().getShape().back()};
  if (auto shifted = found.integers.getDefiningOp<BinaryOp>();
      shifted && shifted.getKind() == BinaryKind::Sub &&
      isa<FloatType>(shifted.getType().getElementType())) {
    if (getShape(shifted.getType()) != getShape(product.getType()))
      return std::nullopt;
    found.zeros = findPerGroup(shifted.getRhs());
    if (found.zeros)
      found.integers = skipReshapes(shifted.getLhs());
  }
  if (!found.scales || found.group <= 0 ||
      !getElementTypeOrSelf(found.integers).isSignlessInteger(8) ||
      !getShape(matrix).back().isMultipleOf(found.group))
    return std::nullopt;
  return found;
}

/// What a tensor is clamped from, if that leaves it 4 bits; or else itself.
static Value skipNibbleClamp(Value integers) {
  auto skip = [](Value value, BinaryKind kind) {
    auto op = value ? value.getDefiningOp<BinaryOp>() : nullptr;
    double limit = op ? getSplat(op.getRhs()).value_or(kInfinity) : kInfinity;
    return limit >= -8 && limit <= 7 && op.getKind() == kind ? op.getLhs()
                                                             : Value();
  };
  Value inner = skip(skip(integers, BinaryKind::Min), BinaryKind::Max);
  return inner ? inner : integers;
}

/// Writes each group of floats as three of int8, whose scales shrink, and which
/// between them have the 24 bits of its greatest. Gives `[m, 3, groups, group]`
/// and the scales.
static std::pair<Value, Value> splitIntoBytes(TensorBuilder &b, Value rows,
                                              int64_t group) {
  constexpr double kMost = 127, kStep = 2 * kMost, kTiny = 1e-35;
  Formula groups(b, b.unsqueeze(splitGroups(b, rows, group), 1));
  Formula peaks(
      b, b.reduceKeeping(BinaryKind::Max, groups.apply(UnaryKind::Abs), 3));
  Formula rest =
      groups * (peaks.like(kMost) / peaks.apply(BinaryKind::Max, kTiny));
  Formula bytes = rest.apply(UnaryKind::Round), last = bytes;
  Formula scales = peaks * (1 / kMost), scale = scales;
  Formula number(b, b.iota({3, 1, 1}, 0));
  for (int64_t later : {1, 2}) {
    rest = (rest - last) * kStep;
    last = rest.apply(UnaryKind::Round);
    scale = scale * (1 / kStep);
    bytes = last.where(number == later, bytes);
    scales = scale.where(number == later, scales);
  }
  return {bytes.to(b.getI8Type()), scales};
}

Value graft::recognizeIntegerProduct(Operation *op) {
  // With more rows, three integer products are no faster than one of floats.
  constexpr int64_t kFewRows = 4;
  Value input = op->getOperand(0), matrix = op->getOperand(1);
  bool isTurned = isa<MatmulOp>(op);
  if (getRank(matrix) != 2 ||
      !cast<ShapedType>(matrix.getType()).hasStaticShape() ||
      getElementTypeOrSelf(matrix).isF64())
    return {};
  for (; auto turn = matrix.getDefiningOp<PermuteOp>();
       matrix = turn.getInput())
    isTurned ^= turn.getOrder()[0] == 1;
  std::optional<Dequantized> weight = findDequantized(matrix);
  if (isTurned || !weight || weight->group % 8)
    return {};
  Value stored = skipNibbleClamp(weight->integers);
  int64_t bits = stored == weight->integers ? 8 : 4;
  Shape shape = getShape(input), sizes = getShape(matrix);
  IndexExpr depth = shape.pop_back_val(), rows = IndexExpr::product(shape);
  std::optional<Dequantized> factor = findDequantized(input);
  if (factor && depth != factor->group)
    factor.reset();
  if (!isFrozenArgument(skipReshapes(stored)) ||
      IndexExpr::product(sizes) == 0 ||
      (!factor &&
       (bits == 8 || rows.getConstant().value_or(INT64_MAX) > kFewRows)))
    return {};

  TensorBuilder b(op);
  auto asFloats = [&](Value tensor, ArrayRef<IndexExpr> to) {
    return Formula(b, b.convert(b.reshape(tensor, to), b.getF32Type()));
  };
  IndexExpr groups = depth.floorDiv(weight->group);
  Formula scales = asFloats(weight->scales, {sizes[0], groups});
  auto packed = PackedRows::pack(b, b.reshape(weight->integers, sizes), bits);
  Value bytes, rowScales, values;
  IndexExpr height = factor ? rows : rows * 3;
  if (factor) {
    bytes = factor->integers;
    values = asFloats(bytes, {rows, depth});
  } else {
    values = asFloats(input, {rows, depth});
    std::tie(bytes, rowScales) = splitIntoBytes(b, values, weight->group);
    rowScales = b.reshape(rowScales, {height, groups});
  }
  bytes = b.reshape(bytes, {height, depth});
  Value offsets = packed.getOffsets(b, splitGroups(b, bytes, weight->group));
  Formula result(b, packed.multiply(b, bytes, offsets, rowScales, scales));
  if (!factor)
    result = result.like(
        b.reduce(BinaryKind::Add, b.reshape(result, {rows, 3, sizes[0]}), 1));

  // A zero point's part follows from the sums of the other side.
  if (weight->zeros) {
    Value sums =
        b.reduce(BinaryKind::Add, splitGroups(b, values, weight->group), 2);
    Value shifts = MaterializeOp::create(
        b, asFloats(weight->zeros, {sizes[0], groups}) * scales);
    result = result - b.linear(sums, shifts, {});
  }
  if (factor && factor->zeros) {
    Formula steps =
        asFloats(weight->integers, {sizes[0], groups, weight->group});
    if (weight->zeros)
      steps = steps - asFloats(weight->zeros, {sizes[0], groups, 1});
    Value sums =
        b.reduce(BinaryKind::Add, steps * b.unsqueeze(scales, 2), {1, 2});
    result = result - asFloats(factor->zeros, {rows, 1}) *
                          MaterializeOp::create(b, sums).getResult();
  }
  if (factor)
    result = result * asFloats(factor->scales, {rows, 1});
  if (auto linear = dyn_cast<LinearOp>(op); linear && linear.getBias())
    result = result + b.widen(linear.getBias());
  return b.reshape(result.to(getElementTypeOrSelf(input)),
                   getShape(op->getResult(0)));
}
