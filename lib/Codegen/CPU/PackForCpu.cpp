//===- PackForCpu.cpp - Store operands as the CPU kernels read them -------===//

#include "Processor.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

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
static Value storeInPanels(TensorBuilder &b, Value matrix, int64_t width) {
  Shape shape = getShape(matrix);
  int64_t last = getRank(matrix) - 1;
  IndexExpr columns = shape.back(), panels = columns.ceilDiv(width);
  shape.back() = panels * width - columns;
  Value padded = b.concat(
      {matrix, b.full(shape, getElementTypeOrSelf(matrix), 0.0)}, last);
  shape.back() = panels;
  shape.push_back(width);
  Value packed = storeTransposed(b, b.reshape(padded, shape), -3, -2);
  return b.slice(b.reshape(packed, getShape(padded)), last, 0, columns);
}

static void packRightOperand(MatmulOp op, const Processor &processor) {
  StoredForm form = getStoredForm(op.getRhs());
  bool frozen =
      isFrozenArgument(form.source) && op.getRhs().getType().hasStaticShape();
  Shape shape = getShape(op.getType());
  if (shape.back() == 1 || getShape(op.getLhs()).back() == 1 ||
      (!frozen && (form.hasContiguousRows || shape.end()[-2] == 1)))
    return;

  TensorBuilder b(op);
  Type element = op.getType().getElementType();
  // Half weights are widened as they are read, so that they stay small.
  Value matrix = op.getRhs();
  if (auto cast = matrix.getDefiningOp<CastOp>(); cast && isWidening(cast))
    matrix = cast.getInput();
  int64_t width = int64_t{processor.getTileVectors(element, shape.back())} *
                  processor.getLanes(element);
  op.getRhsMutable().assign(
      b.convert(storeInPanels(b, matrix, width), element));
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
    function.walk([&](MatmulOp op) { packRightOperand(op, *processor); });
    function.walk(transposeMask);
  }
};
} // namespace
