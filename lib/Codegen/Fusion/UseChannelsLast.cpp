//===- UseChannelsLast.cpp - Keep channels innermost ----------------------===//

#include "Layouts.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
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

/// Stores the input as the convolution's kernel wants to read it.
static void storeInput(ChannelsLastConvolutionOp op, bool forGpu) {
  // So few channels are as well read from where they lie.
  constexpr int64_t kFewChannels = 4;
  TensorBuilder b(op);
  Value input = op.getInput();
  bool isDirect = prefersDirect(op, forGpu) && !isProduct(op);
  bool readsAnyLayout =
      isDirect &&
      (forGpu || (op.getGroups() == 1 && op.getGroupInputs() <= kFewChannels));
  // A GEMM reads each element many times, and should not test for the margin,
  // unless it copies whole vectors of channels and a launch is at stake.
  constexpr int64_t kVectorChannels = 8;
  StoredForm form = getStoredForm(input);
  bool copiesVectors =
      !isProduct(op) && op.getGroupInputs() % kVectorChannels == 0 &&
      form.hasContiguousRows && !form.source.getDefiningOp<ConcatOp>();
  bool testsMargin =
      isDirect || (forGpu && (op.getGroups() > 1 || copiesVectors));
  if (auto cast = input.getDefiningOp<CastOp>(); cast && isWidening(cast))
    op.getInputMutable().assign(input = cast.getInput());
  Value stored = input;
  if (!testsMargin) {
    stored = padInput(b, op);
    op.setPadding(SmallVector<int64_t>(op.getPadding().size(), 0));
    op.removePaddingAfterAttr();
  }
  if (stored != input ||
      !(readsAnyLayout || getStoredForm(input).hasContiguousRows))
    stored = MaterializeOp::create(b, stored);
  op.getInputMutable().assign(b.convert(stored, op.getType().getElementType()));
}

static void rewrite(ConvolutionOp op) {
  RankedTensorType filters = op.getWeight().getType();
  if (!filters.hasStaticShape() || !filters.getNumElements())
    return;
  TensorBuilder b(op);
  SmallVector<int64_t> order = getOrderWithLast(getRank(op), 1);
  Shape shape(applyPermutation(getShape(op.getType()), order));
  Value input = b.widen(permuteOnce(b, op.getInput(), order));
  Value weight = b.widen(getWeightMatrix(b, op, order));
  auto moved = ChannelsLastConvolutionOp::create(
      b, getTensorType(shape, getElementTypeOrSelf(weight)), input, weight,
      filters.getShape().drop_front(2), op.getStride(), op.getPadding(),
      op.getDilation(), op.getGroups(), /*padding_after=*/nullptr,
      /*winograd=*/nullptr);
  absorbPadding(moved);
  storeInput(moved, isForGpu(op));

  Value result = moved;
  if (isProduct(moved)) {
    Value patches = getPatches(b, moved);
    patches = b.reshape(patches, ArrayRef(getShape(patches)).drop_front());
    result = b.reshape(b.matmul(patches, weight), shape);
  }
  if (op.getBias())
    result = b.binary(BinaryKind::Add, result, b.widen(op.getBias()));
  op.replaceAllUsesWith(b.permute(b.convert(result, filters.getElementType()),
                                  invertPermutationVector(order)));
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

/// A quantized one is a product of patches, whose channels are last already.
static WalkResult findConvolution(Operation *op) {
  bool isFound = isa<ConvolutionOp>(op);
  if (auto product = dyn_cast<IntegerMatmulOp>(op)) {
    Value rows = product.getLhs();
    while (auto reshape = rows.getDefiningOp<ReshapeOp>())
      rows = reshape.getInput();
    isFound = rows.getDefiningOp<PermuteOp>();
  }
  return isFound ? WalkResult::interrupt() : WalkResult::advance();
}

/// Its bytes may have been computed in the order of a channels-first input, but
/// each four are read as one word.
static void storeBytes(IntegerMatmulOp op) {
  Operation *view = op.getLhs().getDefiningOp();
  while (isa_and_present<ViewOpInterface>(view) &&
         view->getOperand(0).getDefiningOp<ViewOpInterface>())
    view = view->getOperand(0).getDefiningOp();
  auto turn = dyn_cast_if_present<PermuteOp>(view);
  if (!turn || turn.getOrder().back() + 1 == getRank(turn))
    return;
  TensorBuilder b(turn);
  b.setInsertionPointAfter(turn);
  auto stored = MaterializeOp::create(b, turn);
  turn.getResult().replaceAllUsesExcept(stored, stored);
}

namespace {
struct UseChannelsLast : graft::impl::UseChannelsLastBase<UseChannelsLast> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    if (!isProgram(program))
      return;
    if (program.walk(findConvolution).wasInterrupted()) {
      FrozenValues frozen(program);
      program.walk([&](Operation *op) {
        if (auto convolution = dyn_cast<ConvolutionOp>(op))
          rewrite(convolution);
        else if (op->getNumResults() == 1 && !frozen.contains(op->getResult(0)))
          followLayout(op);
      });
      program.walk(cancelPermutations);
      program.walk(storeBytes);
      keepLayoutOfResults(program);
    }
    for (Block &block : program.getBody())
      eraseDeadOps(block);
    program.walk(padRows);
  }
};
} // namespace
