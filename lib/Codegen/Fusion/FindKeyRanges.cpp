//===- FindKeyRanges.cpp - The keys that a mask shows ---------------------===//

#include "SplitKeys.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

namespace graft {
#define GEN_PASS_DEF_FINDKEYRANGES
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A row that hides everything with a finite number gives each key a share.
static Value findVisible(TensorBuilder &b, Value mask) {
  Type element = getElementTypeOrSelf(mask);
  if (element.isInteger(1))
    return mask;
  // Each is a little less than the greatest number of its type.
  double gap = element.isF16() ? 6e4 : 1e38;
  Formula bias(b, b.widen(mask));
  Formula peak(b, b.reduceKeeping(BinaryKind::Max, bias, getRank(mask) - 1));
  return ~(peak - bias > gap);
}

static void addKeyRange(AttentionOpInterface op, const SymbolRanges &ranges) {
  Value mask = op.getMask();
  if (!mask || op.getKeyRange())
    return;
  Shape shape = getShape(mask);
  IndexExpr keys = shape.pop_back_val();
  bool isFloat = !getElementTypeOrSelf(mask).isInteger(1);
  // With `causal`, the greatest of a row might be one that is hidden.
  if (ranges.isAtMost(keys, kFewKeys) || (isFloat && op.getCausal()))
    return;
  TensorBuilder b(op);
  Value rows = dropRepeatedRows(b, mask);
  IndexExpr distinct = IndexExpr::product(ArrayRef(getShape(rows)).drop_back());
  if (isFloat && distinct != 1 && distinct == IndexExpr::product(shape))
    return;

  Value visible = findVisible(b, rows);
  int64_t last = getRank(mask) - 1;
  Formula positions(b, b.convert(b.iota(keys, 0), b.getI32Type()));
  Value first =
      b.reduceKeeping(BinaryKind::Min, positions.where(visible, keys), last);
  Value end =
      b.reduceKeeping(BinaryKind::Max, (positions + 1).where(visible, 0), last);
  shape.push_back(2);
  op.setLimits(
      mask, b.broadcast(MaterializeOp::create(b, b.concat({first, end}, last)),
                        shape));
}

namespace {
struct FindKeyRanges : graft::impl::FindKeyRangesBase<FindKeyRanges> {
  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    SymbolRanges ranges(getOperation());
    getOperation().walk(
        [&](AttentionOpInterface op) { addKeyRange(op, ranges); });
  }
};
} // namespace
