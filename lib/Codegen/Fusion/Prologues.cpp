//===- Prologues.cpp - The norms that go before matrix-vector products ----===//

#include "Prologues.h"
#include "graft/Codegen/Fusion/OpRoles.h"

using namespace mlir;
using namespace graft;

/// More than any norm takes, with its views and conversions.
static constexpr unsigned kMaxDepth = 32;

namespace {
struct PrologueFinder {
  /// Whether the tensor follows from a statistic.
  bool visit(Value tensor, unsigned depth) {
    Operation *op = tensor.getDefiningOp();
    if (!op || depth > kMaxDepth ||
        !((isa<ViewOpInterface>(op) && !isa<SliceOp>(op)) || isPointwise(op) ||
          isStatistic(op)))
      return false;
    if (!visited.insert(op).second)
      return found.contains(op);
    bool follows = isStatistic(op);
    for (Value input : getReadTensors(op))
      follows |= visit(input, depth + 1);
    if (follows)
      found.insert(op);
    if (isStatistic(op))
      addTerms(op->getOperand(0));
    return follows;
  }

  /// Adds what only a statistic reads, such as the squares.
  void addTerms(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    if (!op || !tensor.hasOneUse())
      return;
    if (getRole(op) == Role::View)
      addTerms(op->getOperand(0));
    else if (isPointwise(op))
      found.insert(op);
  }

  DenseSet<Operation *> visited, found;
};
} // namespace

DenseSet<Operation *> graft::findPrologues(Block &block) {
  PrologueFinder finder;
  for (Operation &op : block)
    if (repeatsVector(&op))
      finder.visit(op.getOperand(0), 0);
  return finder.found;
}
