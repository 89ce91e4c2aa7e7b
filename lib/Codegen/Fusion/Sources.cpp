//===- Sources.cpp - Where a tensor's elements come from ------------------===//

#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Dialect/Graft/IR/Signature.h"

using namespace mlir;
using namespace graft;

IndexExpr Source::getOffset() const {
  func::FuncOp function = getFunctionOfArgument(tensor);
  return linearize(
      index,
      function ? getArgumentStrides(function,
                                    cast<BlockArgument>(tensor).getArgNumber())
               : getContiguousStrides(getShape(tensor)));
}

bool Source::dependsOnVariable(unsigned id) const {
  return llvm::any_of(index, [&](const IndexExpr &position) {
    return position.dependsOnVariable(id);
  });
}

/// Inside a kernel, `graft.materialize` stores nothing.
static bool passesThrough(Operation *op) {
  return isa<ViewOpInterface>(op) ||
         (isa<MaterializeOp>(op) && op->getParentOp()->hasAttr(attr::kKernel));
}

Source graft::findSource(Value tensor, ArrayRef<IndexExpr> index) {
  Source source{tensor, Shape(index)};
  while (Operation *op = source.tensor.getDefiningOp()) {
    // Fusion has bounded the indices inside a kernel.
    if (!op->getParentOp()->hasAttr(attr::kKernel) && isIntricate(source.index))
      break;
    if (passesThrough(op))
      source.index = getInputIndex(op, source.index);
    else if (!isWidening(op))
      break;
    source.tensor = op->getOperand(0);
  }
  return source;
}

Source graft::findLargestSource(Value tensor, ArrayRef<IndexExpr> index) {
  Source source = findSource(tensor, index);
  Operation *op = source.tensor.getDefiningOp();
  if (!isRecomputed(op))
    return source;
  SymbolRanges ranges(op->getParentOfType<func::FuncOp>());
  auto getSize = [&](const Source &each) {
    return ranges.getHint(IndexExpr::product(getShape(each.tensor)));
  };
  auto sources = llvm::map_to_vector(getReadTensors(op), [&](Value input) {
    return findLargestSource(input, source.index);
  });
  return *llvm::max_element(sources, [&](const Source &lhs, const Source &rhs) {
    return getSize(lhs) < getSize(rhs);
  });
}

void graft::forEachSource(
    Value tensor, ArrayRef<IndexExpr> index,
    function_ref<bool(Value, ArrayRef<IndexExpr>)> visit) {
  DenseMap<Value, SmallVector<Shape, 1>> seen;
  SmallVector<Source> pending{{tensor, Shape(index)}};
  while (!pending.empty()) {
    auto [value, position] = pending.pop_back_val();
    if (llvm::is_contained(seen[value], position))
      continue;
    seen[value].push_back(position);
    Operation *op = value.getDefiningOp();
    if (!visit(value, position) || !op)
      continue;
    if (passesThrough(op))
      pending.push_back({op->getOperand(0), getInputIndex(op, position)});
    else if (isPointwise(op))
      for (Value input : getReadTensors(op))
        pending.push_back({input, position});
  }
}

StoredForm graft::getStoredForm(Value tensor) {
  Shape index = getAnyIndex(getShape(tensor));
  Source source = findLargestSource(tensor, index);
  IndexExpr offset = source.getOffset();
  auto isContiguous = [&](unsigned dim) {
    std::optional<IndexExpr::Linear> address = offset.splitLinear(dim);
    return address && (address->stride == 1 || address->stride == 0);
  };
  unsigned last = index.size() - 1;
  return {source.tensor, isContiguous(last), isContiguous(last - 1)};
}

bool graft::isReadPointwise(Value tensor) {
  SetVector<Value> derived;
  derived.insert(tensor);
  for (size_t next = 0; next < derived.size(); ++next) {
    for (Operation *user : Value(derived[next]).getUsers()) {
      if (!isPointwise(user) && !isa<func::ReturnOp>(user))
        return false;
      derived.insert_range(user->getResults());
    }
  }
  return true;
}
