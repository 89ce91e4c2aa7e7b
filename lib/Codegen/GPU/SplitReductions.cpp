//===- SplitReductions.cpp - Spread few long reductions over the GPU ------===//

#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Conversion/ScalarMath.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"
#include "graft/Target/Hardware.h"

namespace graft {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A count near `wanted` that needs no padding, or else `wanted` itself.
static int64_t preferDivisor(const IndexExpr &length, int64_t wanted,
                             int64_t unit) {
  for (int64_t count = wanted; 2 * count > wanted; --count)
    if (length.isMultipleOf(count * unit))
      return count;
  return wanted;
}

/// Pads a dimension, and makes it two: the parts, and a multiple of `unit`.
static Value divide(TensorBuilder &b, Value tensor, int64_t dim, int64_t parts,
                    int64_t unit, Value filler) {
  Shape shape = getShape(tensor);
  IndexExpr length = shape[dim], part = length.ceilDiv(parts * unit) * unit;
  shape[dim] = part;
  shape.insert(shape.begin() + dim, parts);
  return b.reshape(b.pad(tensor, dim, 0, part * parts - length, filler), shape);
}

static void split(ReduceOp op, const SymbolRanges &ranges,
                  const Gpu &hardware) {
  constexpr int64_t kBlockTerms = 16384, kUnit = 8;
  Shape from = getShape(op.getInput()), shape = getShape(op.getType());
  SmallVector<int64_t> order;
  IndexExpr length = 1;
  bool alongRows = true;
  for (int64_t dim : llvm::seq(getRank(op.getInput()))) {
    bool reduced = llvm::is_contained(op.getDims(), dim);
    if (reduced)
      length = length * from[dim];
    else
      order.push_back(dim);
    if (from[dim] != 1)
      alongRows = reduced;
  }
  // A block takes one row, or a sector's worth of columns.
  int64_t results =
      std::max<int64_t>(ranges.getHint(IndexExpr::product(shape)), 1);
  int64_t lines = alongRows ? 1 : std::min(results, kUnit);
  int64_t parts = std::min(4 * hardware.multiprocessors * lines / results,
                           ranges.getHint(length) * lines / kBlockTerms);
  if (parts < 4)
    return;

  TensorBuilder b(op);
  int64_t at = alongRows ? getRank(op) : 0, unit = alongRows ? kUnit : 1;
  order.insert(order.begin() + at, op.getDims().begin(), op.getDims().end());
  shape.insert(shape.begin() + at, length);
  Value terms = b.widen(b.reshape(b.permute(op.getInput(), order), shape));
  Type element = getElementTypeOrSelf(terms);
  terms = divide(b, terms, at, preferDivisor(length, parts, unit), unit,
                 b.full({}, element, getNeutralElement(op.getKind(), element)));
  Value total =
      b.reduce(op.getKind(), b.reduce(op.getKind(), terms, at + 1), at);
  op.replaceAllUsesWith(b.convert(total, op.getType().getElementType()));
  op.erase();
}

namespace {
struct SplitReductions : graft::impl::SplitReductionsBase<SplitReductions> {
  using Base::Base;

  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    llvm::Expected<const Gpu &> hardware =
        Gpu::get(getArch(getOperation(), kCudaTarget, arch));
    if (!hardware) {
      emitError(getOperation().getLoc(), llvm::toString(hardware.takeError()));
      return signalPassFailure();
    }
    SymbolRanges ranges(getOperation());
    getOperation().walk([&](ReduceOp op) { split(op, ranges, *hardware); });
  }
};
} // namespace
