//===- PackForCpu.cpp - Store operands as the CPU kernels read them -------===//

#include "Panel.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/Transforms/GroupedProduct.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace graft {
#define GEN_PASS_DEF_PACKFORCPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// The same tensor, stored with two of its dimensions exchanged.
static Value storeTransposed(TensorBuilder &b, Value tensor, int64_t first,
                             int64_t second) {
  Value stored = MaterializeOp::create(b, b.transpose(tensor, first, second));
  return b.transpose(stored, first, second);
}

/// The same matrix, stored as panels of `width` columns, the last one padded.
/// With a `group` of two, each element lies beside the one below it.
static Value storeInPanels(TensorBuilder &b, Value matrix, int64_t width,
                           int64_t group) {
  Shape shape = getShape(matrix);
  int64_t last = getRank(matrix) - 1;
  IndexExpr columns = shape.back(), panels = columns.ceilDiv(width);
  shape.back() = panels * width - columns;
  Value padded = b.concat(
      {matrix, b.full(shape, getElementTypeOrSelf(matrix), 0.0)}, last);
  shape.pop_back();
  IndexExpr depth = shape.pop_back_val();
  auto order = llvm::to_vector(llvm::seq(last - 1));
  if (group == 1) {
    shape.append({depth, panels, width});
    order.append({last, last - 1, last + 1});
  } else {
    shape.append({depth.floorDiv(group), group, panels, width});
    order.append({last + 1, last - 1, last + 2, last});
  }
  Value packed = b.permute(
      MaterializeOp::create(b, b.permute(b.reshape(padded, shape), order)),
      invertPermutationVector(order));
  return b.slice(b.reshape(packed, getShape(padded)), last, 0, columns);
}

/// The most rows in a row that are the same, as those of a group's scales are.
static IndexExpr countEqualRows(Value matrix) {
  Shape index = getAnyIndex(getShape(matrix));
  IndexExpr depth = getShape(matrix).end()[-2];
  unsigned rank = index.size();
  if (!findSource(matrix, index).dependsOnVariable(rank - 2))
    return depth;
  int64_t known = depth.getConstant().value_or(1);
  for (int64_t groups = 2; groups < known; ++groups) {
    if (known % groups)
      continue;
    index[rank - 2] = IndexExpr::variable(rank - 2, groups) * (known / groups) +
                      IndexExpr::variable(rank, known / groups);
    if (!findSource(matrix, index).dependsOnVariable(rank))
      return known / groups;
  }
  return 1;
}

/// Packs what a matrix is recomputed from, each part at its own size.
static Value packSources(TensorBuilder &b, Value matrix, int64_t width) {
  Operation *op = matrix.getDefiningOp();
  bool takesBits =
      isa_and_present<CastOp>(op) &&
      getElementTypeOrSelf(op->getOperand(0)).isUnsignedInteger() &&
      !isRecomputed(op->getOperand(0).getDefiningOp());
  if (isRecomputed(op) && !takesBits) {
    SmallVector<Value> operands =
        llvm::map_to_vector(op->getOperands(), [&](Value each) {
          return packSources(b, each, width);
        });
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    return copy->getResult(0);
  }
  Shape shape = getShape(matrix);
  int64_t rows = getRank(matrix) - 2;
  if (shape[rows] == 0 ||
      !findSource(matrix, getAnyIndex(shape)).dependsOnVariable(rows + 1))
    return matrix;
  IndexExpr equal = countEqualRows(matrix);
  IndexExpr distinct = equal == shape[rows] ? 1 : shape[rows].floorDiv(equal);
  Value few =
      b.slice(matrix, rows, 0, distinct, equal.getConstant().value_or(1));
  return b.repeatEach(storeInPanels(b, few, width, 1), rows, equal);
}

static bool isGatheredFrom(OpOperand &use) {
  return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
}

static void packWhole(OpOperand &right, int64_t width, bool frozen,
                      bool allowsPairs) {
  TensorBuilder b(right.getOwner());
  // Narrow weights are widened as they are read, so that they stay small.
  Value matrix = right.get();
  if (auto cast = matrix.getDefiningOp<CastOp>(); cast && isWidening(cast))
    matrix = cast.getInput();
  int64_t group = allowsPairs && getElementTypeOrSelf(matrix).isBF16() &&
                          getShape(matrix).end()[-2].isMultipleOf(2)
                      ? 2
                      : 1;
  auto turn = matrix.getDefiningOp<PermuteOp>();
  Value table =
      turn && frozen && getRank(matrix) == 2 ? turn.getInput() : nullptr;
  // An embedding that is tied to the matrix reads the packed copy too.
  if (table && llvm::any_of(table.getUses(), isGatheredFrom)) {
    b.setInsertionPointAfterValue(table);
    matrix = storeInPanels(b, b.permute(table, turn.getOrder()), width, group);
    table.replaceUsesWithIf(b.permute(matrix, turn.getOrder()), isGatheredFrom);
  } else {
    matrix = storeInPanels(b, matrix, width, group);
  }
  right.set(b.convert(matrix, getElementTypeOrSelf(right.get())));
}

/// A recurrence reads its weights from the second-level cache in every round,
/// once for each tile of rows. A narrower tile may have room for all the rows.
static bool prefersHalfPanels(Operation *op, const Processor &processor,
                              int64_t width) {
  if (!isa<MatmulOp>(op) || !op->getParentOfType<ForOp>())
    return false;
  Shape shape = getShape(op->getResult(0));
  int64_t rows = shape.end()[-2].getConstant().value_or(0);
  int64_t vectors =
      width / processor.getLanes(getElementTypeOrSelf(op->getOperand(1)));
  return vectors == 4 && rows > processor.getTileRows(vectors) &&
         rows <= processor.getTileRows(vectors / 2);
}

/// The op is a matmul, or a convolution of one group.
static void packRightOperand(Operation *op, const Processor &processor,
                             const FrozenValues &constants) {
  OpOperand &right = op->getOpOperand(1);
  Shape shape = getShape(right.get());
  IndexExpr depth = shape.end()[-2];
  Type element = getElementTypeOrSelf(right.get());
  int64_t width = processor.getTileColumns(element, shape.back());
  bool frozen = constants.contains(right.get());
  auto grouped = dyn_cast<GroupedMatmulOp>(op);
  bool isOneRow =
      grouped ? hasFewRows(grouped)
              : isa<MatmulOp>(op) && getShape(op->getResult(0)).end()[-2] == 1;
  StoredForm form = getStoredForm(right.get());
  if (shape.back() == 1 || depth == 1 ||
      (!frozen &&
       (form.hasContiguousRows || isOneRow ||
        (form.hasContiguousColumns &&
         canGatherPanels(right.get(), processor.getLanes(element), width)))))
    return;

  TensorBuilder b(op);
  if (isRecomputed(right.get().getDefiningOp()))
    return right.set(packSources(b, right.get(), width));
  bool halves = prefersHalfPanels(op, processor, width);
  packWhole(right, halves ? width / 2 : width, frozen, /*allowsPairs=*/!halves);
}

/// In the gradient of a weight, each step reads another line of the left
/// operand. That costs more than a transposed copy if the lines fall into few
/// sets of the cache, or if bf16 could be multiplied in pairs.
static void storeLeftOperand(MatmulOp op, const Processor &processor,
                             const SymbolRanges &ranges) {
  constexpr int64_t kManyColumns = 192, kManyRows = 32, kCrowdedPitch = 1024;
  Value matrix = op.getLhs();
  Shape shape = getShape(op.getType());
  StoredForm form = getStoredForm(matrix);
  if (form.hasContiguousRows || !form.hasContiguousColumns ||
      ranges.getHint(shape.back()) < kManyColumns ||
      ranges.getHint(shape.end()[-2]) < kManyRows)
    return;
  if (auto cast = matrix.getDefiningOp<CastOp>(); cast && isWidening(cast))
    matrix = cast.getInput();
  Type element = getElementTypeOrSelf(matrix);
  Source source = findSource(matrix, getAnyIndex(getShape(matrix)));
  auto address = source.getOffset().splitLinear(shape.size() - 1);
  bool isCrowded = address && ranges.getHint(address->stride) *
                                      getElementBytes(element) %
                                      kCrowdedPitch ==
                                  0;
  if (isRecomputed(source.tensor.getDefiningOp()) ||
      !(isCrowded || (element.isBF16() && processor.hasPairProduct())))
    return;
  TensorBuilder b(op);
  op.getLhsMutable().assign(b.convert(MaterializeOp::create(b, matrix),
                                      getElementTypeOrSelf(op.getLhs())));
}

static void packIntegers(IntegerMatmulOp op, const Processor &processor,
                         const FrozenValues &constants) {
  int64_t width = processor.getIntegerTileColumns(getShape(op.getType())[1]);
  auto pack = [&](OpOperand &operand) {
    packWhole(operand, width, constants.contains(operand.get()),
              /*allowsPairs=*/false);
  };
  pack(op.getRhsMutable());
  llvm::for_each(op.getColumnScalesMutable(), pack);
}

/// The weights for one vector of output channels become one run of memory.
static void packFilters(ChannelsLastConvolutionOp op,
                        const Processor &processor) {
  int64_t lanes = processor.getLanes(op.getType().getElementType());
  int64_t outputs = op.getGroupOutputs();
  TensorBuilder b(op);
  Value weight = op.getWeight();
  if (auto cast = weight.getDefiningOp<CastOp>(); cast && isWidening(cast))
    weight = cast.getInput();
  if (op.getGroups() == 1 || (outputs > 1 && lanes % outputs == 0) ||
      outputs % lanes == 0)
    op.getWeightMutable().assign(b.convert(storeInPanels(b, weight, lanes, 1),
                                           op.getType().getElementType()));
}

static void transposeMask(AttentionOpInterface op) {
  Value mask = op.getMask();
  auto gradient = dyn_cast<AttentionGradientOp>(*op);
  if (!mask || prefersCpuDecodeAttention(op) ||
      (gradient && gradient.isOfKeys()) ||
      isRecomputed(
          findSource(mask, getAnyIndex(getShape(mask))).tensor.getDefiningOp()))
    return;
  while (auto broadcast = mask.getDefiningOp<BroadcastOp>())
    mask = broadcast.getInput();
  if (getRank(mask) < 2 || getShape(mask).end()[-2] == 1)
    return;
  TensorBuilder b(op);
  op.setLimits(
      b.broadcast(storeTransposed(b, mask, -2, -1), getShape(op.getMask())),
      op.getKeyRange());
}

namespace {
struct PackForCpu : graft::impl::PackForCpuBase<PackForCpu> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!isProgram(function))
      return;
    FailureOr<Processor> processor =
        Processor::get(getArch(function, kCpuTarget, arch), function.getLoc());
    if (failed(processor))
      return signalPassFailure();
    FrozenValues constants(function);
    function.walk([&](Operation *op) {
      auto convolution = dyn_cast<ChannelsLastConvolutionOp>(op);
      if (convolution && !convolution.getWinograd() &&
          prefersDirect(convolution, /*forGpu=*/false))
        packFilters(convolution, *processor);
      else if (isa<GroupedMatmulOp, MatmulOp>(op) ||
               (convolution && convolution.getGroups() == 1))
        packRightOperand(op, *processor, constants);
      else if (auto product = dyn_cast<IntegerMatmulOp>(op))
        packIntegers(product, *processor, constants);
    });
    SymbolRanges ranges(function);
    function.walk(
        [&](MatmulOp op) { storeLeftOperand(op, *processor, ranges); });
    function.walk(transposeMask);
  }
};
} // namespace
