//===- PackForCpu.cpp - Store operands as the CPU kernels read them -------===//

#include "Panel.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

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

/// What follows from frozen inputs alone, and so is computed once.
static DenseSet<Value> findConstants(func::FuncOp function) {
  DenseSet<Value> constants(
      llvm::from_range,
      llvm::make_filter_range(function.getArguments(), isFrozenArgument));
  function.walk([&](Operation *op) {
    if (isa<UnaryOp, BinaryOp, CompareOp, SelectOp, CastOp, ReduceOp, FullOp,
            ReshapeOp, PermuteOp, BroadcastOp, SliceOp, ConcatOp,
            MaterializeOp>(op) &&
        cast<ShapedType>(op->getResult(0).getType()).hasStaticShape() &&
        llvm::all_of(op->getOperands(),
                     [&](Value input) { return constants.contains(input); }))
      constants.insert(op->getResult(0));
  });
  return constants;
}

static bool isGatheredFrom(OpOperand &use) {
  return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
}

static void packRightOperand(MatmulOp op, const Processor &processor,
                             bool frozen) {
  Shape shape = getShape(op.getType());
  IndexExpr depth = getShape(op.getLhs()).back();
  StoredForm form = getStoredForm(op.getRhs());
  if (shape.back() == 1 || depth == 1 ||
      (!frozen && (form.hasContiguousRows || shape.end()[-2] == 1 ||
                   (form.hasContiguousColumns &&
                    canGatherPanels(processor, op.getRhs())))))
    return;

  TensorBuilder b(op);
  Type element = op.getType().getElementType();
  // Narrow weights are widened as they are read, so that they stay small.
  Value matrix = op.getRhs();
  if (auto cast = matrix.getDefiningOp<CastOp>(); cast && isWidening(cast))
    matrix = cast.getInput();
  int64_t width = int64_t{processor.getTileVectors(element, shape.back())} *
                  processor.getLanes(element);
  int64_t group =
      getElementTypeOrSelf(matrix).isBF16() && depth.isMultipleOf(2) ? 2 : 1;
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
  op.getRhsMutable().assign(b.convert(matrix, element));
}

static void transposeMask(AttentionOp op) {
  Value mask = op.getMask();
  if (!mask)
    return;
  while (auto broadcast = mask.getDefiningOp<BroadcastOp>())
    mask = broadcast.getInput();
  if (getRank(mask) < 2 || getShape(mask).end()[-2] == 1)
    return;
  TensorBuilder b(op);
  op.getMaskMutable().assign(
      b.broadcast(storeTransposed(b, mask, -2, -1), getShape(op.getMask())));
}

namespace {
struct PackForCpu : graft::impl::PackForCpuBase<PackForCpu> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!isProgram(function))
      return;
    FailureOr<Processor> processor = Processor::get(arch, function.getLoc());
    if (failed(processor))
      return signalPassFailure();
    DenseSet<Value> constants = findConstants(function);
    function.walk([&](MatmulOp op) {
      packRightOperand(op, *processor, constants.contains(op.getRhs()));
    });
    function.walk(transposeMask);
  }
};
} // namespace
