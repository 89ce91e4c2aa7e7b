//===- SplitReductions.cpp - Spread few long reductions over the GPU ------===//

#include "graft/Codegen/Emit/AttentionLimits.h"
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

/// Each part of the keys is attended to alone. The softmax of the parts'
/// logarithmic sums then says how much each counts.
static void split(AttentionOp op, const SymbolRanges &ranges,
                  const Gpu &hardware) {
  constexpr int64_t kBlockKeys = 512;
  Shape shape = getShape(op.getType());
  IndexExpr keys = getShape(op.getKey()).end()[-2], width = shape.back();
  if (!hasFewQueries(op) || !suitsGpuAttention(op) || op.getCausal() ||
      op.getLogSumExp() || shape.size() < 3)
    return;
  int64_t queries =
      ranges.getHint(IndexExpr::product(ArrayRef(shape).drop_back()));
  int64_t parts =
      std::min(2 * hardware.multiprocessors / std::max<int64_t>(queries, 1),
               ranges.getHint(keys) / kBlockKeys);
  if (parts < 4)
    return;

  parts = preferDivisor(keys, parts, 1);
  TensorBuilder b(op);
  int64_t rank = getRank(op.getQuery());
  auto inParts = [&](Value tensor, int64_t dim, double filler) {
    auto order = llvm::to_vector(llvm::seq(rank + 1));
    std::rotate(order.begin(), order.begin() + dim, order.begin() + dim + 1);
    Value padding = b.full({}, getElementTypeOrSelf(tensor), filler);
    return b.widen(b.permute(divide(b, tensor, dim, parts, 1, padding), order));
  };
  Value mask = op.getMask();
  shape.back() = keys;
  if (!mask && !keys.isMultipleOf(parts))
    mask = b.full(shape, b.getI1Type(), 1.0);
  if (mask)
    mask = inParts(mask, rank - 1,
                   getElementTypeOrSelf(mask).isInteger(1) ? 0 : -kInfinity);
  shape.insert(shape.begin(), parts);
  shape.back() = getShape(op.getQuery()).back();
  Value query = b.widen(b.broadcast(op.getQuery(), shape));
  Value key = inParts(op.getKey(), rank - 2, 0);
  Value value = inParts(op.getValue(), rank - 2, 0);
  shape.back() = width;
  Type element = getElementTypeOrSelf(query);
  auto partial =
      AttentionOp::create(b, getTensorType(shape, element),
                          getTensorType(ArrayRef(shape).drop_back(), element),
                          query, key, value, mask, op.getScale());

  Value sums = b.transpose(b.unsqueeze(partial.getLogSumExp(), rank), 0, rank);
  Formula shares(b, b.transpose(SoftmaxOp::create(b, sums.getType(), sums, rank,
                                                  /*safe=*/true),
                                0, rank));
  Value total =
      b.reduce(BinaryKind::Add, shares * Value(partial.getResult()), 0);
  op.getResult().replaceAllUsesWith(
      b.convert(total, op.getType().getElementType()));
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
    getOperation().walk([&](AttentionOp op) { split(op, ranges, *hardware); });
    getOperation().walk([&](ReduceOp op) { split(op, ranges, *hardware); });
  }
};
} // namespace
