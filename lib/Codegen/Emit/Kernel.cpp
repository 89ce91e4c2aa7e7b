//===- Kernel.cpp - What emitters need to know of a kernel ----------------===//

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

Kernel::Kernel(func::FuncOp function)
    : function(function), ranges(function),
      emitter(function->getAttrOfType<EmitterAttr>(attr::kKernel).getValue()),
      results(function.front().getTerminator()->getOperands()),
      checksIndices(graft::checksIndices(function)) {
  for (Operation &op : function.front()) {
    Role role = getRole(&op);
    if (getDemandedEmitter(role))
      dominant = &op;
    if (role == Role::RowReduction)
      rowExtents.push_back(getReducedExtent(&op));
    hasColumnReduction |= role == Role::ColumnReduction;
  }
  if (auto rank = function->getAttrOfType<IntegerAttr>(attr::kRowRank))
    rows = IndexExpr::product(
        ArrayRef(getShape(results.front())).take_front(rank.getInt()));
  if (dominant && takesEpilogue(getRole(dominant))) {
    sources.resize(results.size());
    for (Value source : dominant->getResults()) {
      auto reached = traceEpilogue(source, getAnyIndex(getShape(source)));
      for (auto [result, own] : llvm::zip(results, sources))
        if (reached.contains(result))
          own = source;
    }
  }
  auto scatter = dyn_cast_if_present<ScatterOp>(dominant);
  if (scatter && !rowExtents.empty())
    rows = IndexExpr::product(getShape(scatter.getUpdates()));
  accumulates = scatter && scatter.getCombiner();
  if (scatter && function->hasAttr(attr::kDeterministic)) {
    std::optional<BinaryKind> kind = scatter.getCombiner();
    isOrdered = !kind || (isa<FloatType>(scatter.getType().getElementType()) &&
                          (kind == BinaryKind::Add || kind == BinaryKind::Mul));
  }
  collectSymbols(function, symbols);
}

unsigned Kernel::getNumPointers() const {
  return function.getNumArguments() + results.size() + checksIndices;
}

bool Kernel::goesByElement() const {
  if (auto convolution =
          dyn_cast_if_present<ChannelsLastConvolutionOp>(dominant))
    return !convolution.getWinograd() &&
           convolution.getWeight().getType().getDimSize(0) <=
               kMaxUnblockedDepth;
  return emitter == Emitter::Loop || emitter == Emitter::Scatter;
}

SmallVector<Value> Kernel::getLoopTensors() const {
  auto scatter = dyn_cast_if_present<ScatterOp>(dominant);
  if (!scatter)
    return results;
  SmallVector<Value> tensors{scatter.getUpdates()};
  llvm::append_range(tensors, scatter.getIndices());
  return tensors;
}

SmallVector<unsigned> Kernel::getCompanions(unsigned lead) const {
  auto count = [&](unsigned result) {
    return IndexExpr::product(getShape(results[result]));
  };
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(results.size()), [&](unsigned other) {
        return sources.empty() ? other == lead || count(other) == count(lead)
                               : sources[other] == sources[lead];
      });
}

Shape Kernel::getCompanionIndex(unsigned result, unsigned lead,
                                ArrayRef<IndexExpr> index) const {
  Shape from = getShape(results[lead]), to = getShape(results[result]);
  return from == to ? Shape(index) : reshapeIndex(index, from, to);
}

SmallVector<unsigned> Kernel::getLeads() const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(results.size()),
      [&](unsigned result) { return getCompanions(result).front() == result; });
}

std::optional<size_t> graft::findRowRank(ArrayRef<IndexExpr> shape,
                                         const IndexExpr &rows) {
  for (size_t rank : llvm::reverse(llvm::seq(shape.size() + 1)))
    if (IndexExpr::product(shape.take_front(rank)) == rows)
      return rank;
  return std::nullopt;
}

DenseMap<Value, Shape> graft::traceEpilogue(Value source,
                                            ArrayRef<IndexExpr> index) {
  DenseMap<Value, Shape> reached{{source, Shape(index)}};
  for (Operation *op = source.getDefiningOp(); (op = op->getNextNode());)
    for (Value operand : op->getOperands())
      if (reached.contains(operand) &&
          (isa<InvertibleViewOpInterface>(op) || isPointwise(op)))
        reached.insert(
            {op->getResult(0), getResultIndex(op, reached[operand])});
  return reached;
}

/// The shape that a kernel's loops run over, but for reductions.
static Shape getLoopShape(const Kernel &kernel, unsigned lead) {
  auto scatter = dyn_cast_if_present<ScatterOp>(kernel.dominant);
  return getShape(scatter ? scatter.getUpdates() : kernel.results[lead]);
}

IndexExpr Kernel::estimateWork() const {
  IndexExpr work;
  for (unsigned result : llvm::seq<unsigned>(results.size()))
    work = work + IndexExpr::product(getLoopShape(*this, result));
  for (Operation &op : function.front()) {
    if (auto attention = dyn_cast<AttentionOpInterface>(op))
      work = work + IndexExpr::product(
                        ArrayRef(getShape(attention.getQuery())).drop_back()) *
                        getShape(attention.getValue()).back() *
                        getShape(attention.getKey()).end()[-2];
    if (auto convolution = dyn_cast<ChannelsLastConvolutionOp>(op))
      work = work + IndexExpr::product(getShape(convolution.getType())) *
                        getShape(convolution.getWeight())[0];
    if (auto product = dyn_cast<IntegerMatmulOp>(op))
      work = work + IndexExpr::product(getShape(product.getType())) *
                        getShape(product.getRhs())[0];
    if (auto product = dyn_cast<GroupedMatmulOp>(op))
      work = work + IndexExpr::product(getShape(product.getType())) *
                        getReducedExtent(product);
    if (auto pool = dyn_cast<PoolOp>(op))
      work = work + IndexExpr::product(getShape(pool.getType())) *
                        computeProduct(pool.getWindow());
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

bool Kernel::readsRegularly(ArrayRef<IndexExpr> index, unsigned variable,
                            unsigned lead) const {
  bool isRegular = true;
  auto visit = [&](Value tensor, ArrayRef<IndexExpr> position) {
    Operation *op = tensor.getDefiningOp();
    if (!op)
      isRegular &= Source{tensor, Shape(position)}
                       .getOffset()
                       .splitLinear(variable)
                       .has_value();
    else if (auto concat = dyn_cast<ConcatOp>(op))
      isRegular &= !position[concat.getDim()].dependsOnVariable(variable);
    else if (getRole(op) != Role::View)
      isRegular &=
          isPointwise(op) && !cast<linalg::GenericOp>(op).hasIndexSemantics();
    return isRegular;
  };
  for (unsigned result : getCompanions(lead))
    forEachPart(results[result], getCompanionIndex(result, lead, index), visit);
  return isRegular;
}

bool Kernel::storesRegularly(ArrayRef<IndexExpr> index, unsigned variable,
                             unsigned lead) const {
  return llvm::all_of(getCompanions(lead), [&](unsigned result) {
    return linearize(getCompanionIndex(result, lead, index),
                     getResultStrides(function, result))
        .splitLinear(variable);
  });
}

RowsAndColumns::RowsAndColumns(const Kernel &kernel, unsigned lead)
    : sizes(getLoopShape(kernel, lead)) {
  order = llvm::to_vector(llvm::seq(static_cast<int64_t>(sizes.size())));
  if (kernel.emitter == Emitter::Row) {
    rowRank = findRowRank(sizes, kernel.rows).value_or(0);
    return;
  }
  Shape strides = getResultStrides(kernel.function, lead);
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
    if (!kernel.dominant &&
        kernel.storesRegularly(index, kColumnVariable, lead) &&
        kernel.readsRegularly(index, kColumnVariable, lead))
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
