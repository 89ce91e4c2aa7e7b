//===- Orderings.cpp - Scans and sorts as parallel ops --------------------===//
//
// Upstream has an op for neither, and a loop over single elements would run on
// the host in most compilers.
//
//===----------------------------------------------------------------------===//

#include "Export.h"

using namespace mlir;
using namespace graft;

/// Each round doubles the run of elements that a position has combined.
static Value expand(TensorBuilder &b, ScanOp op) {
  constexpr int64_t kLongestLine = int64_t{1} << 32;
  Shape shape = getShape(op.getType());
  int64_t dim = op.getDimAttr().getInt();
  int64_t length = SymbolRanges(op->getParentOfType<func::FuncOp>())
                       .getMaximum(shape[dim])
                       .value_or(kLongestLine);
  SmallVector<Value> indices;
  for (int64_t each : llvm::seq(getRank(op)))
    indices.push_back(b.iota(shape, each));
  Formula position(b, indices[dim]), x(b, b.widen(op.getInput()));
  for (int64_t reach = 1; reach < length; reach *= 2) {
    indices[dim] = (position - reach).apply(BinaryKind::Max, 0);
    x = x.apply(op.getKind(), b.gather(x, indices)).where(position >= reach, x);
  }
  return x;
}

/// An element's place is the number of those that precede it.
static Value expand(TensorBuilder &b, ArgsortOp op) {
  int64_t last = getRank(op) - 1;
  IndexExpr length = getShape(op.getInput()).back();
  Formula own(b, b.unsqueeze(op.getInput(), last + 1));
  Formula other(b, b.unsqueeze(op.getInput(), last));
  Formula low = op.getDescending() ? own : other;
  Formula high = op.getDescending() ? other : own;
  Formula isLess = low < high, isTie = low == high;
  if (low.isFloat()) {
    isLess = isLess | (high.isNan() & ~low.isNan());
    isTie = isTie | (high.isNan() & low.isNan());
  }
  Formula positions(b, b.iota(length, 0));
  Formula precedes = isLess | (isTie & (positions < b.iota({length, 1}, 0)));
  Formula places(
      b, b.reduce(BinaryKind::Add, precedes.to(b.getI64Type()), last + 1));
  Formula wanted(b, b.iota({getShape(op.getType()).back(), 1}, 0));
  return b.reduce(BinaryKind::Add,
                  positions.where(wanted == b.unsqueeze(places, last), 0),
                  last + 1);
}

void exporting::expandOrderings(func::FuncOp function) {
  replaceEach<ScanOp, ArgsortOp>(
      function, [](TensorBuilder &b, auto op) { return expand(b, op); });
}
