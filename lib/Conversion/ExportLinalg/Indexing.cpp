//===- Indexing.cpp - Gathers and scatters --------------------------------===//
//
// An exported function cannot fail. A gather clamps an index that is out of
// range, and a scatter skips it.
//
//===----------------------------------------------------------------------===//

#include "Export.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace graft;
using namespace graft::exporting;

/// The dimension along which `indices` only counts from zero to `size`.
static std::optional<int64_t> findCountedDim(Value indices,
                                             const IndexExpr &size) {
  Shape shape = getShape(indices), whole = getAnyIndex(shape), index = whole;
  while (isa_and_present<ViewOpInterface>(indices.getDefiningOp()) &&
         !isIntricate(index)) {
    index = getInputIndex(indices.getDefiningOp(), index);
    indices = indices.getDefiningOp()->getOperand(0);
  }
  if (auto iota = indices.getDefiningOp<IotaOp>())
    for (auto [dim, position] : llvm::enumerate(whole))
      if (position == index[iota.getDim()] && shape[dim] == size)
        return dim;
  return std::nullopt;
}

static Value buildClampedIndex(ImplicitLocOpBuilder &b, Value index,
                               const IndexExpr &size, bool wrap) {
  auto number = [&](const IndexExpr &value) -> Value {
    return SizeOp::create(b, SizeAttr::get(b.getContext(), value));
  };
  if (wrap) {
    Value isNegative = buildCompare(b, Predicate::Lt, index, number(0));
    Value wrapped = arith::AddIOp::create(b, index, number(size));
    index = arith::SelectOp::create(b, isNegative, wrapped, index);
  }
  index = arith::MinSIOp::create(b, index, number(size - 1));
  index = arith::MaxSIOp::create(b, index, number(0));
  return arith::IndexCastOp::create(b, b.getIndexType(), index);
}

static Value lower(TensorBuilder &b, GatherOp op) {
  Shape sizes = getShape(op.getSource());
  SmallVector<std::optional<int64_t>> counted;
  SmallVector<Value> inputs;
  for (auto [indices, size] : llvm::zip(op.getIndices(), sizes))
    if (!counted.emplace_back(findCountedDim(indices, size)))
      inputs.push_back(indices);
  auto buildBody = [&](OpBuilder &nested, Location location, ValueRange args) {
    ImplicitLocOpBuilder inner(location, nested);
    SmallVector<Value> position;
    unsigned next = 0;
    for (auto [dim, size] : llvm::zip(counted, sizes))
      position.push_back(
          dim ? linalg::IndexOp::create(inner, *dim)
              : buildClampedIndex(inner, args[next++], size, op.getWrap()));
    Value element = tensor::ExtractOp::create(inner, op.getSource(), position);
    linalg::YieldOp::create(inner, element);
  };
  SmallVector maps(inputs.size() + 1, b.getMultiDimIdentityMap(getRank(op)));
  SmallVector iterators(getRank(op), utils::IteratorType::parallel);
  return linalg::GenericOp::create(b, op.getType(), inputs,
                                   buildEmpty(b, op.getType()), maps, iterators,
                                   buildBody)
      .getResult(0);
}

/// Each element of the target looks through the updates that may be for it.
/// Dimensions whose index only counts narrow those down.
static Value expand(TensorBuilder &b, ScatterOp op) {
  Shape target = getShape(op.getType()), from = getShape(op.getUpdates());
  if (IndexExpr::product(from) == 0)
    return op.getTarget();
  int64_t rank = getRank(op);
  SmallVector<int64_t> order, searched;
  Shape candidates = target;
  for (int64_t dim : llvm::seq(rank)) {
    auto counted = findCountedDim(op.getIndices()[dim], target[dim]);
    if (counted && !llvm::is_contained(order, *counted)) {
      order.push_back(*counted);
    } else {
      searched.push_back(dim);
      candidates[dim] = 1;
    }
  }
  IndexExpr count = 1;
  for (int64_t dim : llvm::seq(getRank(op.getUpdates())))
    if (!llvm::is_contained(order, dim)) {
      order.push_back(dim);
      count = count * from[dim];
    }
  candidates.push_back(count);
  auto arrange = [&](Value tensor) {
    return Formula(b, b.reshape(b.permute(tensor, order), candidates));
  };

  Shape pairs = target;
  pairs.push_back(count);
  Formula hits(b, b.full(pairs, b.getI1Type(), 1.0));
  for (int64_t dim : searched) {
    Formula index = arrange(op.getIndices()[dim]);
    if (op.getWrap())
      index = index.where(index >= 0, index + target[dim]);
    hits = hits & (index == b.iota(pairs, dim));
  }
  Formula updates = arrange(op.getUpdates());
  if (std::optional<BinaryKind> kind = op.getCombiner()) {
    Type element = updates.getElement();
    Value neutral = b.full({}, element, getNeutralElement(*kind, element));
    return b.binary(*kind, op.getTarget(),
                    b.reduce(*kind, updates.where(hits, neutral), rank));
  }
  if (count == 1)
    return b.reshape(updates.where(hits, b.unsqueeze(op.getTarget(), rank)),
                     target);
  Formula numbers(b, b.iota(pairs, rank));
  Formula last(b, b.reduce(BinaryKind::Max, numbers.where(hits, -1), rank));
  SmallVector<Value> indices;
  for (int64_t dim : llvm::seq(rank))
    indices.push_back(llvm::is_contained(searched, dim) ? last.like(0)
                                                        : b.iota(target, dim));
  indices.push_back(last.apply(BinaryKind::Max, 0));
  return b.select(last >= 0, b.gather(updates, indices), op.getTarget());
}

/// `tensor.extract_slice` only steps forwards.
static Value expand(TensorBuilder &b, SliceOp op) {
  int64_t step = op.getStepAttr().getInt();
  if (step > 0)
    return {};
  SmallVector<Value> indices;
  for (int64_t dim : llvm::seq(getRank(op)))
    indices.push_back(b.iota(getShape(op.getType()), dim));
  Value &along = indices[op.getDim()];
  along = Formula(b, along) * step + op.getStart().getValue();
  return b.gather(op.getInput(), indices);
}

void exporting::lowerIndexing(func::FuncOp function) {
  replaceEach<ScatterOp, SliceOp>(
      function, [](TensorBuilder &b, auto op) { return expand(b, op); });
  replaceEach<GatherOp>(function, lower);
  function.walk([](CheckedIndexOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op.replaceAllUsesWith(buildClampedIndex(
        b, op.getIndex(), op.getSize().getValue(), op.getWrap()));
    op.erase();
  });
}
