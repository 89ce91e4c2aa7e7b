//===- Layouts.cpp - Ops that follow their operands' layout ---------------===//

#include "Layouts.h"
#include "graft/Codegen/Fusion/Sources.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

Value graft::permuteOnce(TensorBuilder &b, Value tensor,
                         ArrayRef<int64_t> order) {
  auto inner = tensor.getDefiningOp<PermuteOp>();
  return inner ? b.permute(inner.getInput(),
                           applyPermutation(inner.getOrder(), order))
               : b.permute(tensor, order);
}

/// Where each element lies, with variable `d` for dimension `d`.
static IndexExpr getOffset(Value tensor) {
  return findSource(tensor, getAnyIndex(getShape(tensor))).getOffset();
}

static bool hasUnitStride(const IndexExpr &offset, unsigned dim) {
  std::optional<IndexExpr::Linear> address = offset.splitLinear(dim);
  return address && address->stride == 1;
}

/// The dimension that is innermost in memory, if a longer one than 1 follows it
/// in the shape. A broadcast has no say.
static std::optional<int64_t> findMovedDim(Value tensor) {
  IndexExpr offset = getOffset(tensor);
  std::optional<int64_t> inner;
  int64_t last = 0;
  for (auto [dim, size] : llvm::enumerate(getShape(tensor))) {
    if (size == 1)
      continue;
    if (!offset.dependsOnVariable(dim))
      return std::nullopt;
    last = static_cast<int64_t>(dim);
    if (hasUnitStride(offset, dim))
      inner = last;
  }
  return inner == last ? std::nullopt : inner;
}

/// The tensor in a form whose rows need no division to read, or null. What is
/// repeated along other dimensions is small, so is stored that way.
static Value makeRegular(TensorBuilder &b, Value tensor) {
  Shape shape = getShape(tensor);
  IndexExpr offset = getOffset(tensor);
  if (offset.splitLinear(shape.size() - 1))
    return tensor;
  Value small = tensor;
  for (int64_t dim : llvm::seq(getRank(tensor)))
    if (!offset.dependsOnVariable(dim) && shape[dim] != 0)
      small = b.slice(small, dim, 0, 1);
  return small == tensor ? Value()
                         : b.broadcast(MaterializeOp::create(b, small), shape);
}

/// Replaces an op with a copy whose dimensions are in that order.
static void permuteOp(Operation *op, ArrayRef<int64_t> order) {
  TensorBuilder b(op);
  SmallVector<int64_t> back = invertPermutationVector(order);
  SmallVector<Value> operands = op->getOperands();
  for (Value &operand : llvm::drop_begin(operands, isa<GatherOp>(op))) {
    operand = permuteOnce(b, operand, order);
    if (Value regular = isa<GatherOp>(op) ? Value() : makeRegular(b, operand))
      operand = regular;
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(getTensorType(applyPermutation(getShape(result), order),
                               getElementTypeOrSelf(result)));
  if (auto concat = dyn_cast<ConcatOp>(copy))
    concat.setDim(back[concat.getDim()]);
  if (auto softmax = dyn_cast<SoftmaxOp>(copy))
    softmax.setDim(back[softmax.getDim()]);
  if (auto pool = dyn_cast<PoolOp>(copy)) {
    pool.setWindow(applyPermutation(pool.getWindow(), order));
    pool.setStride(applyPermutation(pool.getStride(), order));
    pool.setPadding(applyPermutation(pool.getPadding(), order));
    pool.setDilation(applyPermutation(pool.getDilation(), order));
  }
  op->getResult(0).replaceAllUsesWith(b.permute(result, back));
}

/// Reduces in the order of memory, and leaves a size of one for each of `dims`.
static Value reduceMoved(TensorBuilder &b, BinaryKind kind, Value input,
                         ArrayRef<int64_t> dims, int64_t inner) {
  SmallVector<int64_t> order = getOrderWithLast(getRank(input), inner);
  SmallVector<int64_t> back = invertPermutationVector(order), columns;
  for (int64_t dim : dims)
    if (dim != inner)
      columns.push_back(back[dim]);
  Value result = b.reduceKeeping(kind, permuteOnce(b, input, order), columns);
  if (llvm::is_contained(dims, inner))
    result = b.reduceKeeping(kind, result, back[inner]);
  return b.permute(result, back);
}

/// What a tensor is a reshape of, if that merges the innermost dimension with
/// outer ones, as a group norm's does.
static Value findUnmerged(Value tensor) {
  constexpr int64_t kShortestRow = 8;
  auto reshape = tensor.getDefiningOp<ReshapeOp>();
  if (!reshape || !getRank(tensor) ||
      getOffset(tensor).splitLinear(getRank(tensor) - 1))
    return {};
  Value input = reshape.getInput();
  while (auto earlier = input.getDefiningOp<ReshapeOp>())
    input = earlier.getInput();
  std::optional<int64_t> inner = findMovedDim(input);
  return inner && getShape(input)[*inner].getConstant().value_or(0) >=
                      kShortestRow
             ? input
             : Value();
}

static void followLayout(ReduceOp op) {
  TensorBuilder b(op);
  Shape shape = getShape(op.getType());
  Value result;
  if (std::optional<int64_t> inner = findMovedDim(op.getInput())) {
    result = reduceMoved(b, op.getKind(), b.widen(op.getInput()), op.getDims(),
                         *inner);
  } else if (Value whole = findUnmerged(op.getInput())) {
    int64_t channel = findMovedDim(whole).value_or(0);
    auto kept = static_cast<int64_t>(shape.size());
    IndexExpr rows = IndexExpr::product(shape),
              lines = IndexExpr::product(
                  ArrayRef(getShape(whole)).take_front(channel + 1));
    if (op.getDims().empty() || op.getDims().front() != kept ||
        !lines.isMultipleOf(rows))
      return;
    result = reduceMoved(
        b, op.getKind(), b.widen(whole),
        llvm::to_vector(llvm::seq(channel + 1, getRank(whole))), channel);
    result = b.reduce(op.getKind(),
                      b.reshape(result, {rows, lines.floorDiv(rows)}), 1);
  }
  if (result)
    op.replaceAllUsesWith(
        b.convert(b.reshape(result, shape), op.getType().getElementType()));
}

/// Runs a pointwise op at the shape of `whole`, and in the order of its memory.
static void unmerge(Operation *op, Value whole) {
  TensorBuilder b(op);
  SmallVector<int64_t> order =
      getOrderWithLast(getRank(whole), findMovedDim(whole).value_or(0));
  SmallVector<Value> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value each) {
        return makeRegular(b,
                           b.permute(b.reshape(each, getShape(whole)), order));
      });
  if (llvm::is_contained(operands, Value()))
    return;
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0), old = op->getResult(0);
  result.setType(
      getTensorType(getShape(operands.front()), getElementTypeOrSelf(result)));
  old.replaceAllUsesWith(b.reshape(
      b.permute(result, invertPermutationVector(order)), getShape(old)));
}

/// A scatter into a new tensor keeps innermost a dimension that it only copies.
static void followLayout(ScatterOp op) {
  std::optional<int64_t> inner = findMovedDim(op.getUpdates());
  auto fill = op.getTarget().getDefiningOp<FullOp>();
  auto kept = llvm::find_if(op.getIndices(), [&](Value indices) {
    return findIotaDim(indices) == inner;
  });
  if (!inner || !fill || kept == op.getIndices().end())
    return;
  TensorBuilder b(op);
  SmallVector<int64_t> from =
      getOrderWithLast(getRank(op.getUpdates()), *inner);
  SmallVector<int64_t> to =
      getOrderWithLast(getRank(op), kept - op.getIndices().begin());
  auto indices = llvm::map_to_vector(to, [&](int64_t dim) {
    return permuteOnce(b, op.getIndices()[dim], from);
  });
  Value target = b.full(applyPermutation(getShape(op.getType()), to),
                        op.getType().getElementType(), fill.getValue());
  Value moved = b.scatter(permuteOnce(b, op.getUpdates(), from), target,
                          indices, op.getCombiner(), op.getWrap());
  op.replaceAllUsesWith(b.permute(moved, invertPermutationVector(to)));
}

void graft::keepLayoutOfResults(func::FuncOp program) {
  for (auto [position, result] :
       llvm::enumerate(program.front().back().getOperands())) {
    if (!program.getResultAttr(position, attr::kAnyStrides) ||
        !isSizedTensor(result.getType()))
      continue;
    std::optional<int64_t> inner = findMovedDim(result);
    if (!inner)
      continue;
    SmallVector<int64_t> order = getOrderWithLast(getRank(result), *inner);
    Shape strides =
        getContiguousStrides(applyPermutation(getShape(result), order));
    program.setResultAttr(
        position, attr::kStrides,
        SizesAttr::get(
            program.getContext(),
            applyPermutation(strides, invertPermutationVector(order))));
  }
}

void graft::followLayout(Operation *op) {
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return ::followLayout(scatter);
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return ::followLayout(reduction);
  auto moveLast = [&](int64_t dim) {
    permuteOp(op, getOrderWithLast(getRank(op->getResult(0)), dim));
  };
  if (auto gather = dyn_cast<GatherOp>(op)) {
    if (std::optional<int64_t> inner = findMovedDim(gather.getSource()))
      if (std::optional<int64_t> dim = findIotaDim(gather.getIndices()[*inner]))
        moveLast(*dim);
    return;
  }
  bool isPointwise = op->hasTrait<trait::Pointwise>();
  if (!isPointwise && !isa<ConcatOp, MaterializeOp, PoolOp, SoftmaxOp>(op))
    return;
  // No view takes the other types, such as unsigned integers.
  if (!isElementType(getElementTypeOrSelf(op->getOperand(0))) ||
      !isElementType(getElementTypeOrSelf(op->getResult(0))))
    return;
  for (Value operand : op->getOperands())
    if (std::optional<int64_t> inner = findMovedDim(operand))
      return moveLast(*inner);
  for (Value operand : op->getOperands())
    if (Value whole = isPointwise ? findUnmerged(operand) : Value())
      return unmerge(op, whole);
}

void graft::cancelPermutations(Operation *op) {
  if (!isa<InvertibleViewOpInterface>(op))
    return;
  Value result = op->getResult(0), furthest;
  Shape shape = getShape(result), index = getAnyIndex(shape);
  IndexExpr offset = linearize(index, getContiguousStrides(shape));
  bool permutes = false;
  for (Operation *view = op;
       isa_and_present<InvertibleViewOpInterface>(view) && !isIntricate(index);
       view = view->getOperand(0).getDefiningOp()) {
    Value input = view->getOperand(0);
    index = getInputIndex(view, index);
    permutes |= isa<PermuteOp>(view);
    if (permutes &&
        linearize(index, getContiguousStrides(getShape(input))) == offset)
      furthest = input;
  }
  if (furthest)
    result.replaceAllUsesWith(TensorBuilder(op).reshape(furthest, shape));
}
