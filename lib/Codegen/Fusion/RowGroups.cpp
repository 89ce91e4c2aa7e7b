//===- RowGroups.cpp - Rows that read the same elements -------------------===//

#include "graft/Codegen/Fusion/RowGroups.h"
#include "graft/Codegen/Fusion/OpRoles.h"

using namespace mlir;
using namespace graft;

static constexpr int64_t kMaxSize = 8, kMaxStride = 256;

Shape RowGroup::getRows(const IndexExpr &outer, const IndexExpr &inner) const {
  Shape rows;
  for (int64_t member : llvm::seq(size))
    rows.push_back((outer * size + member) * stride + inner);
  return rows;
}

namespace {
/// Follows the reads of one group back to the sources.
struct GroupReads {
  /// Gives false if they are too many, or cannot be followed.
  bool add(Value tensor, const Shape &index) {
    if (!derived.contains(tensor) || llvm::is_contained(seen[tensor], index))
      return true;
    seen[tensor].push_back(index);
    if (isSource(tensor))
      return seen[tensor].size() <= most;
    Operation *op = tensor.getDefiningOp();
    if (isIntricate(index))
      return false;
    if (auto concat = dyn_cast<ConcatOp>(op))
      return addPart(concat, index);
    if (isa<ViewOpInterface>(op))
      return add(op->getOperand(0), getInputIndex(op, index));
    return isPointwise(op) &&
           llvm::all_of(getReadTensors(op),
                        [&](Value input) { return add(input, index); });
  }

  bool addPart(ConcatOp concat, const Shape &index) {
    IndexExpr position = index[concat.getDim()];
    for (auto [number, part] : llvm::enumerate(concat.getInputs())) {
      IndexExpr size = getShape(part)[concat.getDim()];
      if (position.isWithin(size))
        return add(part, getInputIndex(concat, index, number));
      position = position - size;
    }
    return false;
  }

  function_ref<bool(Value)> isSource;
  /// The sources, and all that follows from them.
  const DenseSet<Value> &derived;
  size_t most;
  DenseMap<Value, SmallVector<Shape, 2>> seen{0};
};
} // namespace

std::optional<RowGroup> graft::findRowGroup(const Kernel &kernel,
                                            function_ref<bool(Value)> isSource,
                                            int64_t share) {
  DenseSet<Value> derived;
  derived.insert_range(
      llvm::make_filter_range(kernel.function.getArguments(), isSource));
  for (Operation &op : kernel.function.front().without_terminator())
    if (isSource(op.getResult(0)) ||
        llvm::any_of(getReadTensors(&op),
                     [&](Value input) { return derived.contains(input); }))
      derived.insert(op.getResult(0));

  SmallVector<Value> roots = kernel.getLoopTensors();
  IndexExpr rows = IndexExpr::product(getShape(roots.front()));
  auto fits = [&](const RowGroup &group) {
    if (!rows.isMultipleOf(group.size * group.stride))
      return false;
    GroupReads reads{isSource, derived,
                     static_cast<size_t>(group.size * share)};
    for (const IndexExpr &row : group.getRows(
             IndexExpr::variable(0, rows.floorDiv(group.size * group.stride)),
             IndexExpr::variable(1, group.stride)))
      for (Value root : roots)
        if (IndexExpr::product(getShape(root)) != rows ||
            !reads.add(root, delinearize(row, getShape(root))))
          return false;
    return true;
  };
  for (int64_t size = 1; size <= kMaxSize; ++size)
    for (int64_t stride = 1; stride <= (size > 1 ? kMaxStride : 1); ++stride)
      if (fits({size, stride}))
        return RowGroup{size, stride};
  return std::nullopt;
}
