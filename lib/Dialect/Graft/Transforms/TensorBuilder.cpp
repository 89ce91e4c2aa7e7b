//===- TensorBuilder.cpp - Builds typed ops with inferred types -----------===//

#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace graft;

Shape graft::getBroadcastShape(ArrayRef<Value> tensors) {
  Shape joint;
  for (Value tensor : tensors) {
    Shape shape = getShape(tensor);
    if (shape.size() > joint.size())
      joint.insert(joint.begin(), shape.size() - joint.size(), IndexExpr(1));
    for (auto [to, size] :
         llvm::zip(llvm::reverse(joint), llvm::reverse(shape)))
      if (to == 1)
        to = size;
  }
  return joint;
}

static Type withShape(Value like, ArrayRef<IndexExpr> shape) {
  return getTensorType(shape, getElementTypeOrSelf(like));
}

static Attribute convertNumber(Attribute number, Type element) {
  auto integer = dyn_cast<IntegerAttr>(number);
  auto real = dyn_cast<FloatAttr>(number);
  if (!integer && !real)
    return number;
  int64_t whole = 0;
  if (integer) {
    const APInt &bits = integer.getValue();
    whole = bits.getBitWidth() == 1 ? bits.getBoolValue()
                                    : bits.sextOrTrunc(64).getSExtValue();
  } else {
    llvm::APSInt truncated(64, /*isUnsigned=*/false);
    bool exact = false;
    real.getValue().convertToInteger(truncated, APFloat::rmTowardZero, &exact);
    whole = truncated.getSExtValue();
  }
  double value = real ? real.getValueAsDouble() : static_cast<double>(whole);
  if (isa<FloatType>(element))
    return FloatAttr::get(element, value);
  if (element.isInteger(1))
    return BoolAttr::get(element.getContext(), value != 0);
  return IntegerAttr::get(
      element, APInt(64, whole, true).trunc(element.getIntOrFloatBitWidth()));
}

Value TensorBuilder::full(Sizes shape, Type element, Attribute value) {
  return FullOp::create(*this, getTensorType(shape, element),
                        convertNumber(value, element));
}

Value TensorBuilder::full(Sizes shape, Type element, double value) {
  return full(shape, element, getF64FloatAttr(value));
}

Value TensorBuilder::size(const IndexExpr &value, Type element) {
  if (std::optional<int64_t> constant = value.getConstant())
    return full({}, element, getI64IntegerAttr(*constant));
  return full({}, element, SizeAttr::get(getContext(), value));
}

Value TensorBuilder::iota(Sizes shape, int64_t dim) {
  return IotaOp::create(*this, getTensorType(shape, getI64Type()), dim);
}

Value TensorBuilder::unary(UnaryKind kind, Value input) {
  return UnaryOp::create(*this, input.getType(), kind, input);
}

Value TensorBuilder::binary(BinaryKind kind, Value lhs, Value rhs) {
  Shape shape = getBroadcastShape({lhs, rhs});
  lhs = broadcast(lhs, shape);
  rhs = broadcast(rhs, shape);
  return BinaryOp::create(*this, lhs.getType(), kind, lhs, rhs);
}

Value TensorBuilder::binary(BinaryKind kind, Value lhs, double rhs) {
  return binary(kind, lhs, full(getShape(lhs), getElementTypeOrSelf(lhs), rhs));
}

Value TensorBuilder::compare(Predicate predicate, Value lhs, Value rhs) {
  Shape shape = getBroadcastShape({lhs, rhs});
  lhs = broadcast(lhs, shape);
  rhs = broadcast(rhs, shape);
  return CompareOp::create(*this, getTensorType(shape, getI1Type()), predicate,
                           lhs, rhs);
}

Value TensorBuilder::compare(Predicate predicate, Value lhs, double rhs) {
  return compare(predicate, lhs,
                 full(getShape(lhs), getElementTypeOrSelf(lhs), rhs));
}

Value TensorBuilder::select(Value condition, Value onTrue, Value onFalse) {
  Shape shape = getBroadcastShape({condition, onTrue, onFalse});
  condition = broadcast(condition, shape);
  onTrue = broadcast(onTrue, shape);
  onFalse = broadcast(onFalse, shape);
  return SelectOp::create(*this, onTrue.getType(), condition, onTrue, onFalse);
}

Value TensorBuilder::convert(Value input, Type element) {
  if (getElementTypeOrSelf(input) == element)
    return input;
  return CastOp::create(*this, getTensorType(getShape(input), element), input);
}

Value TensorBuilder::widen(Value input) {
  return convert(input, getComputeType(getElementTypeOrSelf(input)));
}

Value TensorBuilder::reshape(Value input, Sizes shape) {
  Type type = withShape(input, shape);
  return type == input.getType() ? input
                                 : ReshapeOp::create(*this, type, input);
}

Value TensorBuilder::unsqueeze(Value input, int64_t dim) {
  Shape shape = getShape(input);
  shape.insert(shape.begin() + dim, 1);
  return reshape(input, shape);
}

Value TensorBuilder::permute(Value input, ArrayRef<int64_t> order) {
  if (isIdentityPermutation(order))
    return input;
  Type type = withShape(input, applyPermutation(getShape(input), order));
  return PermuteOp::create(*this, type, input, order);
}

Value TensorBuilder::transpose(Value input, int64_t first, int64_t second) {
  int64_t rank = getRank(input);
  if (rank < 2)
    return input;
  auto order = llvm::to_vector(llvm::seq(rank));
  std::swap(order[(first + rank) % rank], order[(second + rank) % rank]);
  return permute(input, order);
}

Value TensorBuilder::broadcast(Value input, Sizes shape) {
  Type type = withShape(input, shape);
  if (type == input.getType())
    return input;
  if (auto splat = input.getDefiningOp<FullOp>(); splat && !getRank(input))
    return FullOp::create(*this, type, splat.getValue());
  return BroadcastOp::create(*this, type, input);
}

Value TensorBuilder::slice(Value input, int64_t dim, const IndexExpr &start,
                           const IndexExpr &count, int64_t step) {
  Shape shape = getShape(input);
  if (std::exchange(shape[dim], count) == count && start == 0 && step == 1)
    return input;
  return SliceOp::create(*this, withShape(input, shape), input, dim,
                         SizeAttr::get(getContext(), start), step);
}

Value TensorBuilder::concat(ArrayRef<Value> inputs, int64_t dim) {
  SmallVector<Value> filled = llvm::filter_to_vector(
      inputs, [&](Value input) { return getShape(input)[dim] != 0; });
  if (filled.size() <= 1)
    return filled.empty() ? inputs.front() : filled.front();
  Shape shape = getShape(filled.front());
  for (Value input : llvm::drop_begin(filled))
    shape[dim] = shape[dim] + getShape(input)[dim];
  return ConcatOp::create(*this, withShape(filled.front(), shape), filled, dim);
}

Value TensorBuilder::pad(Value input, int64_t dim, const IndexExpr &before,
                         const IndexExpr &after, Value filler) {
  auto getMargin = [&](const IndexExpr &width) {
    Shape shape = getShape(input);
    shape[dim] = width.getConstant().value_or(0) < 0 ? 0 : width;
    return broadcast(filler, shape);
  };
  Value padded = concat({getMargin(before), input, getMargin(after)}, dim);
  return slice(padded, dim,
               -std::min<int64_t>(before.getConstant().value_or(0), 0),
               getShape(input)[dim] + before + after);
}

Value TensorBuilder::repeatEach(Value input, int64_t dim,
                                const IndexExpr &count) {
  if (count == 1)
    return input;
  Shape shape = getShape(input), repeated = shape;
  repeated.insert(repeated.begin() + dim + 1, count);
  shape[dim] = shape[dim] * count;
  return reshape(broadcast(unsqueeze(input, dim + 1), repeated), shape);
}

Value TensorBuilder::gather(Value source, ArrayRef<Value> indices, bool wrap) {
  Shape shape = getBroadcastShape(indices);
  SmallVector<Value> whole = llvm::map_to_vector(
      indices, [&](Value index) { return broadcast(index, shape); });
  return GatherOp::create(*this, withShape(source, shape), source, whole, wrap);
}

Value TensorBuilder::scatter(Value updates, Value target,
                             ArrayRef<Value> indices,
                             std::optional<BinaryKind> combiner, bool wrap) {
  Type element = getElementTypeOrSelf(target), wide = getComputeType(element);
  // A GPU's atomic operations take whole words.
  if (wide.getIntOrFloatBitWidth() < 32)
    wide = getI32Type();
  if (combiner && element.isInteger(1) && *combiner == BinaryKind::Add)
    combiner = BinaryKind::Max;
  SmallVector<Value> operands(indices);
  operands.push_back(
      convert(convert(updates, element), combiner ? wide : element));
  Shape shape = getBroadcastShape(operands);
  for (Value &operand : operands)
    operand = broadcast(operand, shape);
  updates = operands.pop_back_val();
  target = convert(target, getElementTypeOrSelf(updates));
  return convert(ScatterOp::create(
                     *this, target.getType(), updates, target, operands, wrap,
                     combiner ? BinaryKindAttr::get(getContext(), *combiner)
                              : BinaryKindAttr()),
                 element);
}

Value TensorBuilder::reduce(BinaryKind kind, Value input,
                            ArrayRef<int64_t> dims) {
  Shape shape = getShape(input);
  for (int64_t dim : llvm::reverse(dims))
    shape.erase(shape.begin() + dim);
  if (llvm::all_of(dims,
                   [&](int64_t dim) { return getShape(input)[dim] == 1; }))
    return reshape(input, shape);
  return ReduceOp::create(*this, withShape(input, shape), kind, input, dims);
}

Value TensorBuilder::scan(BinaryKind kind, Value input, int64_t dim) {
  if (!getRank(input) || getShape(input)[dim] == 1)
    return input;
  return ScanOp::create(*this, input.getType(), kind, input, dim);
}

Value TensorBuilder::reduceKeeping(BinaryKind kind, Value input,
                                   ArrayRef<int64_t> dims) {
  Shape kept = getShape(input);
  for (int64_t dim : dims)
    kept[dim] = 1;
  if (kept == getShape(input))
    return input;
  return reshape(reduce(kind, input, dims), kept);
}

static IndexExpr countElements(Value tensor, ArrayRef<int64_t> dims) {
  IndexExpr count = 1;
  for (int64_t dim : dims)
    count = count * getShape(tensor)[dim];
  return count;
}

Value TensorBuilder::meanKeeping(Value input, ArrayRef<int64_t> dims) {
  Value sum = reduceKeeping(BinaryKind::Add, input, dims);
  return binary(BinaryKind::Div, sum,
                size(countElements(input, dims), getElementTypeOrSelf(sum)));
}

Value TensorBuilder::centreKeeping(Value input, ArrayRef<int64_t> dims) {
  // A half has 11 bits at most, which leaves 13 of an f32's for the count.
  constexpr int64_t kExactHalves = 1 << 13;
  IndexExpr count = countElements(input, dims);
  Value wide = widen(input);
  if (!getElementTypeOrSelf(wide).isF32() ||
      (wide != input &&
       count.getConstant().value_or(INT64_MAX) <= kExactHalves))
    return meanKeeping(wide, dims);
  Type exact = getF64Type();
  // Dividing an f64 is slow on a GPU, and the product rounds to the same f32.
  Value share =
      binary(BinaryKind::Div, full({}, exact, 1.0), size(count, exact));
  Value sum = reduceKeeping(BinaryKind::Add, convert(wide, exact), dims);
  return convert(binary(BinaryKind::Mul, sum, share), getF32Type());
}

Value TensorBuilder::linear(Value input, Value weight, Value bias) {
  Shape shape = getShape(input);
  if (!shape.empty() && getRank(weight))
    shape.back() = getShape(weight).front();
  return LinearOp::create(*this, withShape(input, shape), input, weight, bias);
}

Value TensorBuilder::matmul(Value lhs, Value rhs) {
  Shape shape = getShape(lhs);
  if (!shape.empty() && getRank(rhs))
    shape.back() = getShape(rhs).back();
  return MatmulOp::create(*this, withShape(lhs, shape), lhs, rhs);
}
