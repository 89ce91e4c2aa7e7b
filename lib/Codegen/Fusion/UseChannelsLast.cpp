//===- UseChannelsLast.cpp - Convolutions as products over views ----------===//

#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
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

/// Makes a dimension two: the offset within a window, and the window. Copies of
/// a line, laid end to end and cut into longer lines, each start a little
/// further in, so this takes views alone.
static Value slide(TensorBuilder &b, Value tensor, int64_t dim, int64_t size,
                   int64_t dilation, const IndexExpr &count, int64_t stride) {
  Shape shape = getShape(tensor);
  IndexExpr length = shape[dim];
  Value lines = b.unsqueeze(tensor, dim);
  if (size > 1) {
    Shape copies = getShape(lines);
    copies[dim] = size + 2;
    shape[dim] = length * (size + 2);
    lines = b.slice(b.reshape(b.broadcast(lines, copies), shape), dim, 0,
                    (length + dilation) * size);
    copies[dim] = size;
    copies[dim + 1] = length + dilation;
    lines = b.reshape(lines, copies);
  }
  return b.slice(lines, dim + 1, 0, count, stride);
}

/// Gives null for a convolution that stays.
static Value rewrite(ConvolutionOp op) {
  RankedTensorType filters = op.getWeight().getType();
  if (op.getGroups() != 1 || !filters.hasStaticShape() ||
      !filters.getNumElements() || filters.getRank() < 3)
    return {};
  TensorBuilder b(op);
  int64_t rank = getRank(op), spatial = rank - 2;
  auto order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Shape result(applyPermutation(getShape(op.getType()), order));

  Value input = permute(b, op.getInput(), order), padded = input;
  Value zero = b.full({}, filters.getElementType(), 0.0);
  for (auto [dim, width] : llvm::enumerate(op.getPadding()))
    padded = b.pad(padded, static_cast<int64_t>(dim) + 1, width, width, zero);
  if (padded != input || !getStoredForm(input).hasContiguousRows)
    padded = MaterializeOp::create(b, padded);
  Value windows = padded;
  SmallVector<int64_t> positionsFirst{0};
  for (int64_t dim : llvm::seq(spatial)) {
    windows =
        slide(b, windows, 1 + 2 * dim, filters.getDimSize(2 + dim),
              op.getDilation()[dim], result[1 + dim], op.getStride()[dim]);
    positionsFirst.insert(positionsFirst.begin() + 1 + dim, 2 + 2 * dim);
    positionsFirst.push_back(1 + 2 * dim);
  }
  positionsFirst.push_back(1 + 2 * spatial);

  Shape rows = result;
  rows.back() = filters.getNumElements() / filters.getDimSize(0);
  windows = b.reshape(b.permute(windows, positionsFirst), rows);
  Value weight =
      b.reshape(b.permute(op.getWeight(), order), {result.back(), rows.back()});
  if (!getStoredForm(weight).hasContiguousRows)
    weight = MaterializeOp::create(b, weight);
  Value product =
      LinearOp::create(b, getTensorType(result, filters.getElementType()),
                       windows, weight, op.getBias());
  return b.permute(product, invertPermutationVector(order));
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
        if (isa<UnaryOp, BinaryOp, CompareOp, SelectOp, CastOp, ConcatOp,
                MaterializeOp>(op))
          sink(op, back);
        else if (auto reduction = dyn_cast<ReduceOp>(op))
          sinkReduction(reduction, back);
      }
    });
    for (Block &block : getOperation().getBody())
      eraseDeadOps(block);
  }

  DenseSet<Value> moved;
};
} // namespace
