//===- Kernel.cpp - What emitters need to know of a kernel ----------------===//

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Fusion/OpRoles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

Kernel::Kernel(func::FuncOp function)
    : function(function), ranges(function),
      emitter(function->getAttrOfType<EmitterAttr>(attr::kKernel).getValue()),
      result(function.front().getTerminator()->getOperand(0)) {
  for (Operation &op : function.front()) {
    Role role = getRole(&op);
    if (getDemandedEmitter(role))
      dominant = &op;
    if (role == Role::RowReduction)
      rowExtents.push_back(getReducedExtent(&op));
    hasColumnReduction |= role == Role::ColumnReduction;
  }
  function.walk([&](Operation *op) {
    checksIndices |= isa<CheckedIndexOp, ScatterOp>(op);
  });
  auto scatter = dyn_cast_if_present<ScatterOp>(dominant);
  accumulates = scatter && scatter.getCombiner();
  if (scatter && function->hasAttr(attr::kDeterministic)) {
    std::optional<BinaryKind> kind = scatter.getCombiner();
    isOrdered = !kind || (isa<FloatType>(scatter.getType().getElementType()) &&
                          (kind == BinaryKind::Add || kind == BinaryKind::Mul));
  }
  collectSymbols(function, symbols);
}

unsigned Kernel::getNumPointers() const {
  return function.getNumArguments() + 1 + checksIndices;
}

/// The shape that a kernel's loops run over, but for reductions.
static Shape getLoopShape(const Kernel &kernel) {
  auto scatter = dyn_cast_if_present<ScatterOp>(kernel.dominant);
  return getShape(scatter ? scatter.getUpdates() : kernel.result);
}

IndexExpr Kernel::estimateWork() const {
  IndexExpr work = IndexExpr::product(getLoopShape(*this));
  for (Operation &op : function.front()) {
    if (auto attention = dyn_cast<AttentionOp>(op))
      work = work + IndexExpr::product(getShape(attention.getType())) *
                        getShape(attention.getKey()).end()[-2];
    constexpr int64_t kWorkToSortOne = 32;
    if (auto sort = dyn_cast<ArgsortOp>(op))
      work =
          work + IndexExpr::product(getShape(sort.getInput())) * kWorkToSortOne;
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      work = work + IndexExpr::product(getShape(generic.getResult(0))) *
                        (generic.getNumReductionLoops()
                             ? getReducedExtent(generic)
                             : IndexExpr(getRole(generic) != Role::Trivial));
  }
  return work;
}

//===----------------------------------------------------------------------===//
// Rows and columns
//===----------------------------------------------------------------------===//

static constexpr unsigned kRowVariable = 0, kColumnVariable = 1;

static bool isLinear(const IndexExpr &expr) {
  return expr.splitLinear(kColumnVariable).has_value();
}

/// Whether reading `tensor` along a row needs no division of the column.
static bool isRegular(const Kernel &kernel, Value tensor,
                      ArrayRef<IndexExpr> index,
                      DenseMap<Value, SmallVector<Shape>> &visited) {
  if (llvm::is_contained(visited[tensor], Shape(index)))
    return true;
  visited[tensor].emplace_back(index);
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return isLinear(linearize(
        index, getArgumentStrides(kernel.function,
                                  cast<BlockArgument>(tensor).getArgNumber())));
  bool isView = getRole(op) == Role::View;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (isa<ConcatOp>(op) ||
      (!isView && (!isPointwise(op) || generic.hasIndexSemantics())))
    return false;
  return llvm::all_of(getReadTensors(op), [&](Value input) {
    return isRegular(kernel, input,
                     isView ? getInputIndex(op, index) : Shape(index), visited);
  });
}

RowsAndColumns::RowsAndColumns(const Kernel &kernel)
    : sizes(getLoopShape(kernel)) {
  order = llvm::to_vector(llvm::seq(static_cast<int64_t>(sizes.size())));
  if (kernel.emitter == Emitter::Row) {
    rowRank =
        kernel.function->getAttrOfType<IntegerAttr>(attr::kRowRank).getInt();
    return;
  }
  Shape strides = getResultStrides(kernel.function, 0);
  if (kernel.emitter == Emitter::Scatter)
    strides = getContiguousStrides(sizes);
  // A stride of zero repeats the result, so is best kept outermost.
  auto getStride = [&](int64_t dim) {
    bool isOuter = sizes[dim] == 1 || strides[dim] == 0;
    return std::pair(isOuter ? INT64_MAX : kernel.ranges.getHint(strides[dim]),
                     -dim);
  };
  llvm::sort(order, [&](int64_t lhs, int64_t rhs) {
    return getStride(lhs) > getStride(rhs);
  });
  sizes = Shape(applyPermutation(sizes, order));
  for (; rowRank + 1 < sizes.size(); ++rowRank) {
    Shape index = getIndex(IndexExpr::variable(kRowVariable, getRows()),
                           IndexExpr::variable(kColumnVariable, getColumns()));
    DenseMap<Value, SmallVector<Shape>> visited;
    if (!kernel.dominant && isLinear(linearize(index, strides)) &&
        isRegular(kernel, kernel.result, index, visited))
      break;
  }
}

IndexExpr RowsAndColumns::getRows() const {
  return IndexExpr::product(ArrayRef(sizes).take_front(rowRank));
}

IndexExpr RowsAndColumns::getColumns() const {
  return IndexExpr::product(ArrayRef(sizes).drop_front(rowRank));
}

Shape RowsAndColumns::getIndex(const IndexExpr &row,
                               const IndexExpr &column) const {
  Shape ordered = delinearize(row, ArrayRef(sizes).take_front(rowRank));
  ordered.append(delinearize(column, ArrayRef(sizes).drop_front(rowRank)));
  return Shape(applyPermutation(ordered, invertPermutationVector(order)));
}
