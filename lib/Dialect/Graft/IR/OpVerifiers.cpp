//===- OpVerifiers.cpp - Constraints of ops -------------------------------===//

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace graft;

/// Checks that `value`, called `role` in the message, has the given type.
static LogicalResult expectType(Operation *op, StringRef role, Value value,
                                ArrayRef<IndexExpr> shape, Type element) {
  Type expected = getTensorType(shape, element);
  if (value.getType() == expected)
    return success();
  return op->emitOpError() << "expects " << role << " of type " << expected
                           << ", but has " << value.getType();
}

static LogicalResult expectResult(Operation *op, ArrayRef<IndexExpr> shape,
                                  Value like) {
  return expectType(op, "a result", op->getResult(0), shape,
                    getElementTypeOrSelf(like));
}

static LogicalResult expectRank(Operation *op, StringRef role, Value value,
                                int64_t least) {
  if (cast<ShapedType>(value.getType()).getRank() >= least)
    return success();
  return op->emitOpError() << "expects " << role << " of rank " << least
                           << " or more";
}

static LogicalResult expectDim(Operation *op, int64_t dim, ShapedType type) {
  if (dim >= 0 && dim < type.getRank())
    return success();
  return op->emitOpError() << "has no dimension " << dim << " in a tensor of "
                           << "rank " << type.getRank();
}

/// The shape of `value` with its last `dropped` sizes replaced by `sizes`.
static Shape replaceTail(Value value, size_t dropped,
                         ArrayRef<IndexExpr> sizes) {
  Shape shape = getShape(value);
  shape.pop_back_n(dropped);
  llvm::append_range(shape, sizes);
  return shape;
}

LogicalResult AtenOp::verify() {
  if (getNames().size() != getValues().size())
    return emitOpError("expects one name for each argument");
  llvm::StringSet<> seen;
  for (StringRef name : getNames().getAsValueRange<StringAttr>())
    if (!seen.insert(name).second)
      return emitOpError() << "repeats the argument '" << name << "'";
  unsigned next = 0;
  WalkResult walk = getValues().walk([&](OperandAttr operand) {
    return operand.getPosition() == next++ ? WalkResult::advance()
                                           : WalkResult::interrupt();
  });
  if (walk.wasInterrupted() || next != getInputs().size())
    return emitOpError("expects its arguments to name each operand in order");
  return success();
}

LogicalResult FullOp::verify() {
  Type element = getType().getElementType();
  if (isa<SizeAttr>(getValue()) ||
      (isa<IntegerAttr, FloatAttr>(getValue()) &&
       cast<TypedAttr>(getValue()).getType() == element))
    return success();
  return emitOpError() << "expects a #graft.size or a number of type "
                       << element;
}

LogicalResult IotaOp::verify() { return expectDim(*this, getDim(), getType()); }

static LogicalResult expectDomain(Operation *op, StringRef kind, bool floats,
                                  bool integers) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (isa<FloatType>(element) ? floats : integers)
    return success();
  return op->emitOpError() << "cannot apply '" << kind << "' to " << element;
}

LogicalResult UnaryOp::verify() {
  bool isNot = getKind() == UnaryKind::Not;
  bool isSign = llvm::is_contained(
      {UnaryKind::Abs, UnaryKind::Neg, UnaryKind::Relu}, getKind());
  return expectDomain(*this, stringifyEnum(getKind()), !isNot, isNot || isSign);
}

LogicalResult BinaryOp::verify() {
  using Kind = BinaryKind;
  if (getKind() == Kind::Philox)
    return expectDomain(*this, stringifyEnum(getKind()), /*floats=*/false,
                        getType().getElementType().isInteger(64));
  bool isBool = getType().getElementType().isInteger(1);
  bool needsWidth = llvm::is_contained(
      {Kind::Div, Kind::Pow, Kind::Rem, Kind::Shl, Kind::Shr}, getKind());
  return expectDomain(
      *this, stringifyEnum(getKind()),
      !llvm::is_contained(
          {Kind::And, Kind::Or, Kind::Xor, Kind::Shl, Kind::Shr}, getKind()),
      !llvm::is_contained({Kind::Atan2, Kind::Copysign}, getKind()) &&
          !(isBool && needsWidth));
}

LogicalResult CompareOp::verify() {
  return expectResult(*this, getShape(getLhs()), getResult());
}

LogicalResult SelectOp::verify() {
  return expectResult(*this, getShape(getCondition()), getResult());
}

LogicalResult CastOp::verify() {
  return expectResult(*this, getShape(getInput()), getResult());
}

LogicalResult BitcastOp::verify() {
  Type from = getElementTypeOrSelf(getInput()), to = getType().getElementType();
  if (from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth() ||
      isa<FloatType>(from) == isa<FloatType>(to))
    return emitOpError("expects a float and an integer of one width");
  return expectResult(*this, getShape(getInput()), getResult());
}

static LogicalResult expectComplex(Operation *op, Value whole, Value part) {
  Type real = getElementTypeOrSelf(part);
  if (!real.isF32() && !real.isF64())
    return op->emitOpError("expects parts of f32 or f64");
  return expectType(op, "complex numbers", whole, getShape(part),
                    ComplexType::get(real));
}

LogicalResult ComplexOp::verify() {
  return expectComplex(*this, getResult(), getReal());
}

LogicalResult ComplexPartOp::verify() {
  return expectComplex(*this, getInput(), getResult());
}

LogicalResult ReshapeOp::verify() {
  IndexExpr from = IndexExpr::product(getShape(getInput()));
  IndexExpr to = IndexExpr::product(getShape(getType()));
  // Sizes that differ only by a division may agree because of a guard.
  auto isCompound = [](const IndexExpr::Atom &atom) {
    return atom.kind != IndexExpr::Kind::Symbol;
  };
  if (from != to && !(from - to).contains(isCompound))
    return emitOpError() << "cannot turn " << from.str() << " elements into "
                         << to.str();
  return expectResult(*this, getShape(getType()), getInput());
}

LogicalResult PermuteOp::verify() {
  Shape shape = getShape(getInput());
  if (getOrder().size() != shape.size() || !isPermutationVector(getOrder()))
    return emitOpError("expects an order that names each dimension once");
  return expectResult(*this, applyPermutation(shape, getOrder()), getInput());
}

LogicalResult BroadcastOp::verify() {
  Shape from = getShape(getInput()), to = getShape(getType());
  if (failed(expectRank(*this, "a result", getResult(), from.size())))
    return failure();
  for (auto [size, target] : llvm::zip(llvm::reverse(from), llvm::reverse(to)))
    if (size != 1 && size != target)
      return emitOpError() << "cannot broadcast size " << size.str() << " to "
                           << target.str();
  return expectResult(*this, to, getInput());
}

LogicalResult SliceOp::verify() {
  if (failed(expectDim(*this, getDim(), getInput().getType())) ||
      failed(expectDim(*this, getDim(), getType())))
    return failure();
  int64_t step = getStepAttr().getInt();
  if (!step)
    return emitOpError("expects a step other than zero");
  Shape shape = getShape(getInput());
  IndexExpr count = getShape(getType())[getDim()];
  IndexExpr first = getStart().getValue();
  if (int64_t reach = 0;
      llvm::MulOverflow(count.getConstant().value_or(2) - 1, step, reach) ||
      llvm::AbsoluteValue(reach) > uint64_t{1} << 62)
    return emitOpError("has a step too large for its count");
  for (const IndexExpr &position : {first, first + (count - 1) * step})
    if (count != 0 &&
        (position.getConstant().value_or(0) < 0 ||
         (shape[getDim()] - position).getConstant().value_or(1) <= 0))
      return emitOpError() << "reads position " << position.str()
                           << " of a dimension of size "
                           << shape[getDim()].str();
  shape[getDim()] = count;
  return expectResult(*this, shape, getInput());
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty())
    return emitOpError("expects at least one input");
  if (failed(expectDim(*this, getDim(), getType())))
    return failure();
  Shape shape = getShape(getType());
  IndexExpr total;
  for (Value input : getInputs()) {
    if (failed(expectRank(*this, "inputs", input, shape.size())))
      return failure();
    shape[getDim()] = getShape(input)[getDim()];
    total = total + shape[getDim()];
    if (failed(expectType(*this, "an input", input, shape,
                          getType().getElementType())))
      return failure();
  }
  shape[getDim()] = total;
  return expectResult(*this, shape, getResult());
}

/// Checks `indices` that pick from `indexed` the elements of `picked`.
static LogicalResult verifyIndices(Operation *op, Value indexed,
                                   ValueRange indices, Value picked) {
  if (indices.size() != getShape(indexed).size())
    return op->emitOpError("expects one index tensor for each dimension");
  for (Value index : indices)
    if (failed(expectType(op, "indices", index, getShape(picked),
                          getElementTypeOrSelf(index))))
      return failure();
  return expectType(op, "elements", picked, getShape(picked),
                    getElementTypeOrSelf(indexed));
}

LogicalResult GatherOp::verify() {
  return verifyIndices(*this, getSource(), getIndices(), getResult());
}

static LogicalResult expectCombiner(Operation *op, BinaryKind kind) {
  using Kind = BinaryKind;
  if (llvm::is_contained({Kind::Add, Kind::Mul, Kind::Max, Kind::Min}, kind))
    return success();
  return op->emitOpError() << "cannot reduce with '" << stringifyEnum(kind)
                           << "'";
}

LogicalResult ScatterOp::verify() {
  if (std::optional<BinaryKind> combiner = getCombiner()) {
    if (failed(expectCombiner(*this, *combiner)))
      return failure();
    if (getType().getElementTypeBitWidth() < 32)
      return emitOpError("can combine only elements of 32 or 64 bits");
  }
  return verifyIndices(*this, getTarget(), getIndices(), getUpdates());
}

LogicalResult ScanOp::verify() {
  return failure(failed(expectCombiner(*this, getKind())) ||
                 failed(expectDim(*this, getDim(), getType())));
}

LogicalResult ArgsortOp::verify() {
  if (failed(expectRank(*this, "an input", getInput(), 1)) ||
      failed(expectRank(*this, "a result", getResult(), 1)))
    return failure();
  IndexExpr count = getShape(getType()).back();
  if ((getShape(getInput()).back() - count).getConstant().value_or(0) < 0)
    return emitOpError("cannot give more positions than a row has");
  return expectResult(*this, replaceTail(getInput(), 1, count), getResult());
}

LogicalResult ReduceOp::verify() {
  if (failed(expectCombiner(*this, getKind())))
    return failure();
  Shape shape = getShape(getInput());
  int64_t previous = INT64_MAX;
  for (int64_t dim : llvm::reverse(getDims())) {
    if (failed(expectDim(*this, dim, getInput().getType())))
      return failure();
    if (dim >= std::exchange(previous, dim))
      return emitOpError("expects dimensions in rising order");
    shape.erase(shape.begin() + dim);
  }
  return expectResult(*this, shape, getInput());
}

LogicalResult MatmulOp::verify() {
  if (failed(expectRank(*this, "operands", getLhs(), 2)) ||
      failed(expectRank(*this, "operands", getRhs(), 2)))
    return failure();
  IndexExpr k = getShape(getLhs()).back(), n = getShape(getRhs()).back();
  if (failed(expectType(*this, "a right operand", getRhs(),
                        replaceTail(getLhs(), 2, {k, n}),
                        getLhs().getType().getElementType())))
    return failure();
  return expectResult(*this, replaceTail(getLhs(), 1, n), getLhs());
}

LogicalResult GroupedMatmulOp::verify() {
  Shape rows = getShape(getLhs()), groups = getShape(getEnds());
  Type element = getElementTypeOrSelf(getLhs());
  if (rows.size() != 2 || getShape(getRhs()).size() != 3 ||
      getComputeType(element) != element)
    return emitOpError("expects a matrix and a stack of them, of f32 or f64");
  if (groups.size() != 1 || groups[0].getConstant().value_or(0) < 1)
    return emitOpError("expects a fixed number of groups, at least one");
  IndexExpr columns = getShape(getRhs()).back();
  if (failed(expectType(*this, "a right operand", getRhs(),
                        {groups[0], rows[1], columns}, element)))
    return failure();
  return expectResult(*this, {rows[0], columns}, getLhs());
}

LogicalResult IntegerMatmulOp::verify() {
  for (Value operand : getOperands())
    if (getShape(operand).size() != 2)
      return emitOpError("expects matrices");
  int64_t depth = getDepth(), groups = getNumGroups();
  int64_t words = getRhs().getType().getDimSize(0);
  if (words <= 0 || (depth != 4 * words && depth != 8 * words))
    return emitOpError("expects a fixed depth, with 4 or 8 steps to a word");
  if (groups <= 0 || words % groups)
    return emitOpError("expects a fixed number of groups, of whole words");
  Builder b(getContext());
  IndexExpr m = getShape(getLhs())[0], n = getShape(getRhs())[1];
  auto fits = [&](StringRef role, Value value, const Shape &shape, Type type) {
    return !value || succeeded(expectType(*this, role, value, shape, type));
  };
  return success(
      fits("a left operand", getLhs(), {m, depth}, b.getI8Type()) &&
      fits("a right operand", getRhs(), {words, n}, b.getI32Type()) &&
      fits("offsets", getOffsets(), {m, groups}, b.getI32Type()) &&
      fits("scales of rows", getRowScales(), {m, groups}, b.getF32Type()) &&
      fits("scales of columns", getColumnScales(), {groups, n},
           b.getF32Type()) &&
      fits("a result", getResult(), {m, n},
           getRowScales() || getColumnScales() ? Type(b.getF32Type())
                                               : b.getI32Type()));
}

LogicalResult LinearOp::verify() {
  if (failed(expectRank(*this, "an input", getInput(), 1)) ||
      failed(expectRank(*this, "a weight", getWeight(), 2)))
    return failure();
  IndexExpr k = getShape(getInput()).back(), n = getShape(getWeight())[0];
  Type element = getInput().getType().getElementType();
  if (failed(expectType(*this, "a weight", getWeight(), {n, k}, element)) ||
      (getBias() && failed(expectType(*this, "a bias", getBias(), n, element))))
    return failure();
  return expectResult(*this, replaceTail(getInput(), 1, n), getInput());
}

/// Whether each list has `count` entries, none of them too small.
template <typename Op>
static bool areWindowsValid(Op op, size_t count, ArrayRef<int64_t> window) {
  auto fits = [&](ArrayRef<int64_t> list, int64_t least) {
    return list.size() == count &&
           llvm::all_of(list, [&](int64_t value) { return value >= least; });
  };
  return fits(window, 1) && fits(op.getStride(), 1) &&
         fits(op.getPadding(), 0) && fits(op.getDilation(), 1);
}

template <typename Op>
static IndexExpr countWindows(Op op, size_t dim, const IndexExpr &length,
                              const IndexExpr &window) {
  IndexExpr reach = (window - 1) * op.getDilation()[dim];
  return (length + 2 * op.getPadding()[dim] - reach - 1)
             .floorDiv(op.getStride()[dim]) +
         1;
}

LogicalResult PoolOp::verify() {
  int64_t rank = getInput().getType().getRank();
  if (getType().getRank() != rank || !areWindowsValid(*this, rank, getWindow()))
    return emitOpError("expects a positive window, stride and dilation, and a "
                       "padding, for each dimension");
  return failure(failed(expectCombiner(*this, getKind())) ||
                 failed(expectResult(*this, getShape(getType()), getInput())));
}

LogicalResult ConvolutionOp::verify() {
  Shape input = getShape(getInput()), weight = getShape(getWeight());
  size_t spatial = getStride().size();
  int64_t groups = getGroupsAttr().getInt();
  if (!spatial || input.size() != spatial + 2 || weight.size() != spatial + 2 ||
      !areWindowsValid(*this, spatial, SmallVector<int64_t>(spatial, 1)))
    return emitOpError(
        "expects a positive stride and dilation, and a padding, for each "
        "dimension after the second");
  if (groups < 1 || !weight[0].isMultipleOf(groups) ||
      weight[1] * groups != input[1])
    return emitOpError(
        "expects the groups to divide the channels among the weights");
  Type element = getInput().getType().getElementType();
  if (failed(expectType(*this, "a weight", getWeight(), weight, element)) ||
      (getBias() &&
       failed(expectType(*this, "a bias", getBias(), weight[0], element))))
    return failure();
  Shape result{input[0], weight[0]};
  for (size_t dim : llvm::seq(spatial))
    result.push_back(countWindows(*this, dim, input[dim + 2], weight[dim + 2]));
  return expectResult(*this, result, getInput());
}

bool ChannelsLastConvolutionOp::allowsWinograd() {
  return getGroups() == 1 && llvm::equal(getWindow(), std::array{3, 3}) &&
         llvm::equal(getStride(), std::array{1, 1}) &&
         llvm::equal(getDilation(), std::array{1, 1});
}

LogicalResult ChannelsLastConvolutionOp::verify() {
  Shape input = getShape(getInput()), weight = getShape(getWeight());
  size_t spatial = getStride().size();
  int64_t groups = getGroupsAttr().getInt();
  if (!spatial || input.size() != spatial + 2 ||
      !areWindowsValid(*this, spatial, getWindow()) ||
      getTrailingPadding().size() != spatial ||
      *llvm::min_element(getTrailingPadding()) < 0)
    return emitOpError("expects a positive window, stride and dilation, and a "
                       "padding, for each dimension but the first and last");
  int64_t tile = getWinograd() ? getWinogradAttr().getInt() : 1;
  if (getWinograd() && ((tile != 2 && tile != 4) || !allowsWinograd()))
    return emitOpError("expects 'winograd' to be 2 or 4, with one group and a "
                       "3 by 3 window that has no stride or dilation");
  RankedTensorType matrix = getWeight().getType();
  if (weight.size() != 2 || !matrix.hasStaticShape() ||
      !matrix.getNumElements() || groups < 1 ||
      !weight[1].isMultipleOf(groups) || !input.back().isMultipleOf(groups))
    return emitOpError("expects a matrix of a fixed size as its weight, and "
                       "the groups to divide the channels");
  Type element = getInput().getType().getElementType();
  if (element != getComputeType(element))
    return emitOpError("expects f32 or f64");
  IndexExpr depth = input.back().floorDiv(groups);
  Shape result{input[0]};
  for (auto [dim, size] : llvm::enumerate(getWindow())) {
    depth = depth * (size + tile - 1);
    int64_t extra = getTrailingPadding()[dim] - getPadding()[dim];
    result.push_back(countWindows(*this, dim, input[dim + 1] + extra, size));
  }
  result.push_back(weight[1]);
  if (failed(expectType(*this, "a weight", getWeight(), {depth, weight[1]},
                        element)))
    return failure();
  return expectResult(*this, result, getInput());
}

LogicalResult SoftmaxOp::verify() {
  return expectDim(*this, getDim(), getType());
}

LogicalResult LayerNormOp::verify() {
  if (failed(expectRank(*this, "an input", getInput(), 1)))
    return failure();
  IndexExpr size = getShape(getInput()).back();
  Type element = getType().getElementType();
  if (failed(expectType(*this, "a weight", getWeight(), size, element)))
    return failure();
  return expectType(*this, "a bias", getBias(), size, element);
}

LogicalResult RmsNormOp::verify() {
  if (failed(expectRank(*this, "an input", getInput(), 1)))
    return failure();
  return getWeight() ? expectType(*this, "a weight", getWeight(),
                                  getShape(getInput()).back(),
                                  getType().getElementType())
                     : success();
}

static LogicalResult verifyScores(AttentionOpInterface op, int64_t groupSize) {
  for (Value operand : op->getOperands().take_front(3))
    if (failed(expectRank(op, "operands", operand, 2)))
      return failure();
  Value query = op.getQuery();
  Type element = getElementTypeOrSelf(query), wide = getComputeType(element);
  IndexExpr keys = getShape(op.getKey()).end()[-2];
  auto expectGrouped = [&](StringRef role, Value tensor, Value like) {
    Shape shape = replaceTail(query, 2, {keys, getShape(like).back()});
    if (groupSize > 1 && shape.end()[-3].isMultipleOf(groupSize))
      shape.end()[-3] = shape.end()[-3].floorDiv(groupSize);
    return expectType(op, role, tensor, shape, element);
  };
  if (failed(expectGrouped("a key", op.getKey(), query)) ||
      failed(expectGrouped("a value", op.getValue(), op.getValue())))
    return failure();
  Shape scores = replaceTail(query, 1, keys);
  Value mask = op.getMask(), range = op.getKeyRange();
  if (mask) {
    Type own = getElementTypeOrSelf(mask);
    if (failed(expectType(op, "a mask", mask, scores,
                          own.isInteger(1) || own == wide ? own : element)))
      return failure();
  }
  if (op.getLimits().size() != (mask ? 1U : 0U) + (range ? 1U : 0U))
    return op.emitOpError(
        "expects at most a mask, and then a key range of i32");
  if (range &&
      failed(expectType(op, "a key range", range, replaceTail(query, 1, {2}),
                        getElementTypeOrSelf(range))))
    return failure();
  return op.getDropout()
             ? expectType(op, "a dropout", op.getDropout(), scores, wide)
             : success();
}

LogicalResult AttentionOp::verify() {
  if (failed(verifyScores(*this, getGroupSize())))
    return failure();
  if (getLogSumExp() && getLogSumExp().getType() != inferLogSumExpType())
    return emitOpError() << "expects a log-sum-exp of type "
                         << inferLogSumExpType();
  IndexExpr width = getShape(getValue()).back() + getLogSum();
  return expectResult(*this, replaceTail(getQuery(), 1, width), getQuery());
}

LogicalResult AttentionGradientOp::verify() {
  if (failed(verifyScores(*this, /*groupSize=*/1)) ||
      failed(expectType(*this, "a gradient", getGradient(),
                        replaceTail(getQuery(), 1, getShape(getValue()).back()),
                        getElementTypeOrSelf(getQuery()))))
    return failure();
  RankedTensorType statistic = inferLogSumExpType();
  if (getLogSumExp().getType() != statistic ||
      getOffset().getType() != statistic)
    return emitOpError() << "expects a log-sum-exp and an offset of type "
                         << statistic;
  if (getNumResults() != 1 && getNumResults() != 2)
    return emitOpError("expects one result or two");
  for (auto [result, own] : llvm::zip(getResults(), getOwn()))
    if (failed(expectType(*this, "a result", result, getShape(own),
                          statistic.getElementType())))
      return failure();
  return success();
}

LogicalResult DelegateOp::verifyRegions() {
  if ((*this)->getParentOfType<DelegateOp>())
    return emitOpError("cannot lie inside another delegate region");
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getValues().getTypes() != getResultTypes())
    return emitOpError("expects its body to yield the types of its results");
  return success();
}

LogicalResult LaunchOp::verify() {
  if (!getTargets().empty() && getTargets().getTypes() != getResultTypes())
    return emitOpError("expects a target of each result's type, or none");
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, getKernelAttr());
  if (!kernel || !kernel->hasAttr(attr::kKernel))
    return emitOpError() << "names '" << getKernel() << "', which is no kernel";
  if (kernel.getFunctionType() !=
      FunctionType::get(getContext(), getInputs().getTypes(), getResultTypes()))
    return emitOpError() << "does not match its kernel's type "
                         << kernel.getFunctionType();
  return success();
}
