//===- Sources.cpp - Where a tensor's elements come from ------------------===//

#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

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

static void visitSources(Value tensor, ArrayRef<IndexExpr> index,
                         SourceVisitor visit, bool entersParts) {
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
    if (passesThrough(op) || (entersParts && isa<ConcatOp>(op)))
      for (auto [number, input] : llvm::enumerate(op->getOperands()))
        pending.push_back({input, getInputIndex(op, position, number)});
    else if (isPointwise(op))
      for (Value input : getReadTensors(op))
        pending.push_back({input, position});
  }
}

void graft::forEachSource(Value tensor, ArrayRef<IndexExpr> index,
                          SourceVisitor visit) {
  visitSources(tensor, index, visit, /*entersParts=*/false);
}

void graft::forEachPart(Value tensor, ArrayRef<IndexExpr> index,
                        SourceVisitor visit) {
  visitSources(tensor, index, visit, /*entersParts=*/true);
}

/// The dimension that an iota counts along, before or after it is lowered.
static std::optional<uint64_t> getCountedDim(Operation *op) {
  if (auto iota = dyn_cast_if_present<IotaOp>(op))
    return iota.getDim();
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  auto cast = generic ? generic.getBody()
                            ->back()
                            .getOperand(0)
                            .getDefiningOp<arith::IndexCastOp>()
                      : nullptr;
  auto loop = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  return loop ? std::optional(loop.getDim()) : std::nullopt;
}

std::optional<int64_t> graft::findIotaDim(Value indices) {
  Shape any = getAnyIndex(getShape(indices));
  Source source = findSource(indices, any);
  std::optional<uint64_t> dim = getCountedDim(source.tensor.getDefiningOp());
  if (!dim || source.index[*dim] == 0)
    return std::nullopt;
  const IndexExpr *found = llvm::find(any, source.index[*dim]);
  return found == any.end() ? std::nullopt : std::optional(found - any.begin());
}

BitVector graft::findSeparateDims(ScatterOp scatter) {
  BitVector dims(scatter.getUpdates().getType().getRank());
  for (Value indices : scatter.getIndices())
    if (std::optional<int64_t> dim = findIotaDim(indices))
      dims.set(*dim);
  return dims;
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

IndexExpr graft::findRun(Value matrix, int64_t unit) {
  constexpr int64_t kLongest = 1 << 16;
  Shape shape = getShape(matrix), index = getAnyIndex(shape);
  unsigned step = shape.size() - 1;
  const IndexExpr &depth = shape.back();
  auto isRegular = [&](const IndexExpr &length) {
    index.back() = IndexExpr::variable(step, length);
    if (length != depth)
      index.back() =
          index.back() +
          IndexExpr::variable(step + 1, depth.floorDiv(length)) * length;
    Source source = findSource(matrix, index);
    return source.getOffset().splitLinear(step).has_value();
  };
  if (isRegular(depth))
    return depth;
  int64_t factor = 0;
  for (const IndexExpr::Term &term : depth.getTerms())
    factor = std::gcd(factor, term.coefficient);
  for (int64_t length = std::min(factor, kLongest); length > 1; --length)
    if (factor % length == 0 && length % unit == 0 && isRegular(length))
      return length;
  return depth;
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
