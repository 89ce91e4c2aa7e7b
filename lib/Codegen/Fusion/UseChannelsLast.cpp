//===- UseChannelsLast.cpp - Keep channels innermost ----------------------===//

#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Conversion/ScalarMath.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace graft {
#define GEN_PASS_DEF_USECHANNELSLAST
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static Value permute(TensorBuilder &b, Value tensor, ArrayRef<int64_t> order) {
  auto inner = tensor.getDefiningOp<PermuteOp>();
  return inner ? b.permute(inner.getInput(),
                           applyPermutation(inner.getOrder(), order))
               : b.permute(tensor, order);
}

/// A row for each position of the window and channel of a group. One group's
/// is stored as a linear layer's weight is.
static Value getWeightMatrix(TensorBuilder &b, ConvolutionOp op,
                             ArrayRef<int64_t> order) {
  RankedTensorType filters = op.getWeight().getType();
  int64_t outputs = filters.getDimSize(0);
  Value weight = b.reshape(b.permute(op.getWeight(), order),
                           {outputs, filters.getNumElements() / outputs});
  if (op.getGroups() != 1)
    return MaterializeOp::create(b, b.transpose(weight));
  if (!getStoredForm(weight).hasContiguousRows)
    weight = MaterializeOp::create(b, weight);
  return b.transpose(weight);
}

/// Whether there is nothing to choose: it is a plain GEMM or a GEMV.
static bool isProduct(ChannelsLastConvolutionOp op) {
  Shape result = getShape(op.getType());
  IndexExpr outputs = result.pop_back_val();
  return op.getGroups() == 1 &&
         (llvm::all_of(op.getWindow(),
                       [](int64_t size) { return size == 1; }) ||
          outputs == 1 || IndexExpr::product(result) == 1);
}

/// Gives null for a convolution that stays.
static Value rewrite(ConvolutionOp op) {
  RankedTensorType filters = op.getWeight().getType();
  if (!filters.hasStaticShape() || !filters.getNumElements())
    return {};
  TensorBuilder b(op);
  auto order = llvm::to_vector(llvm::seq(getRank(op)));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Shape shape(applyPermutation(getShape(op.getType()), order));
  Value input = permute(b, op.getInput(), order);
  Value weight = b.widen(getWeightMatrix(b, op, order));
  auto moved = ChannelsLastConvolutionOp::create(
      b, getTensorType(shape, getElementTypeOrSelf(weight)), input, weight,
      filters.getShape().drop_front(2), op.getStride(), op.getPadding(),
      op.getDilation(), op.getGroups());

  // A GEMM reads each element many times, and should not test for the margin.
  b.setInsertionPoint(moved);
  Value stored = input;
  if (!prefersDirect(moved)) {
    stored = padInput(b, moved);
    moved.setPadding(SmallVector<int64_t>(op.getPadding().size(), 0));
  }
  if (stored != input || !getStoredForm(input).hasContiguousRows)
    stored = MaterializeOp::create(b, stored);
  moved.getInputMutable().assign(b.widen(stored));

  b.setInsertionPoint(op);
  Value result = moved;
  if (isProduct(moved)) {
    Value patches = getPatches(b, moved);
    patches = b.reshape(patches, ArrayRef(getShape(patches)).drop_front());
    result = b.reshape(b.matmul(patches, weight), shape);
  }
  if (op.getBias())
    result = b.binary(BinaryKind::Add, result, b.widen(op.getBias()));
  return b.permute(b.convert(result, filters.getElementType()),
                   invertPermutationVector(order));
}

/// Vectors run along the last dimension, so its padding is stored.
static void padRows(PoolOp op) {
  int64_t last = getRank(op) - 1;
  if (last < 0)
    return;
  IndexExpr before = op.getPadding().back();
  IndexExpr after =
      (getShape(op.getType()).back() - 1) * op.getStride().back() +
      (op.getWindow().back() - 1) * op.getDilation().back() + 1 - before -
      getShape(op.getInput()).back();
  if (SymbolRanges(op->getParentOfType<func::FuncOp>()).isAtMost(after, 0))
    after = 0;
  else if (!after.getConstant())
    after = before + op.getStride().back() - 1;
  if (before == 0 && after == 0)
    return;
  TensorBuilder b(op);
  Type element = op.getType().getElementType();
  Value neutral = b.full({}, element, getNeutralElement(op.getKind(), element));
  op.getInputMutable().assign(MaterializeOp::create(
      b, b.pad(op.getInput(), last, before, after, neutral)));
  SmallVector<int64_t> padding(op.getPadding());
  padding.back() = 0;
  op.setPadding(padding);
}

namespace {
struct UseChannelsLast : graft::impl::UseChannelsLastBase<UseChannelsLast> {
  /// The permutation that gives one of the operands its channels back.
  PermuteOp findMoved(Operation *op) {
    for (Value operand : op->getOperands())
      if (moved.contains(operand))
        return operand.getDefiningOp<PermuteOp>();
    return nullptr;
  }

  void sink(Operation *op, PermuteOp back) {
    TensorBuilder b(op);
    SmallVector<int64_t> order = invertPermutationVector(back.getOrder());
    SmallVector<Value> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value each) { return permute(b, each, order); });
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    Value result = copy->getResult(0);
    result.setType(getTensorType(applyPermutation(getShape(result), order),
                                 getElementTypeOrSelf(result)));
    if (auto concat = dyn_cast<ConcatOp>(copy))
      concat.setDim(back.getOrder()[concat.getDim()]);
    if (auto pool = dyn_cast<PoolOp>(copy)) {
      pool.setWindow(applyPermutation(pool.getWindow(), order));
      pool.setStride(applyPermutation(pool.getStride(), order));
      pool.setPadding(applyPermutation(pool.getPadding(), order));
      pool.setDilation(applyPermutation(pool.getDilation(), order));
    }
    result = b.permute(result, back.getOrder());
    moved.insert(result);
    op->getResult(0).replaceAllUsesWith(result);
  }

  void sinkReduction(ReduceOp op, PermuteOp back) {
    TensorBuilder b(op);
    SmallVector<int64_t> dims = llvm::map_to_vector(
        op.getDims(), [&](int64_t dim) { return back.getOrder()[dim]; });
    llvm::sort(dims);
    Value kept = b.reduceKeeping(op.getKind(), back.getInput(), dims);
    op.replaceAllUsesWith(
        b.reshape(b.permute(kept, back.getOrder()), getShape(op.getType())));
  }

  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    moved.clear();
    getOperation().walk([&](Operation *op) {
      if (auto convolution = dyn_cast<ConvolutionOp>(op)) {
        if (Value result = rewrite(convolution)) {
          moved.insert(result);
          convolution.replaceAllUsesWith(result);
        }
      } else if (PermuteOp back = findMoved(op)) {
        if (op->hasTrait<trait::Pointwise>() ||
            isa<ConcatOp, MaterializeOp, PoolOp>(op))
          sink(op, back);
        else if (auto reduction = dyn_cast<ReduceOp>(op))
          sinkReduction(reduction, back);
      }
    });
    for (Block &block : getOperation().getBody())
      eraseDeadOps(block);
    getOperation().walk(padRows);
  }

  DenseSet<Value> moved;
};
} // namespace
