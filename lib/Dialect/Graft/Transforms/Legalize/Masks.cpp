//===- Masks.cpp - The positions where a mask holds -----------------------===//

#include "Masks.h"

using namespace mlir;
using namespace graft;

Value graft::countTrue(TensorBuilder &b, Value mask) {
  return b.reduce(BinaryKind::Add, b.convert(flatten(b, mask), b.getI64Type()),
                  0);
}

Formula graft::findTrue(TensorBuilder &b, Value mask, const IndexExpr &count) {
  Type i64 = b.getI64Type();
  Formula holds(b, flatten(b, mask));
  Formula place(b, b.scan(BinaryKind::Add, holds.to(i64), 0));
  // A spare first element takes the positions that are not wanted.
  place = place.where(holds & (place <= count), 0);
  Value found = b.scatter(b.iota(getShape(holds), 0),
                          b.full(count + 1, i64, 0.0), Value(place));
  return {b, b.slice(found, 0, 1, count)};
}

SmallVector<Value> graft::unravel(Formula positions,
                                  ArrayRef<IndexExpr> shape) {
  SmallVector<Value> indices(shape.size());
  for (size_t dim : llvm::reverse(llvm::seq(shape.size()))) {
    indices[dim] = dim ? positions % shape[dim] : positions;
    positions = positions / shape[dim];
  }
  return indices;
}

bool graft::isMask(AtenCall &call, Value index) {
  auto cast = index ? index.getDefiningOp<CastOp>() : nullptr;
  return index && (getElementTypeOrSelf(index).isInteger(1) ||
                   (cast && cast.getLoc() == call.getLoc() &&
                    getElementTypeOrSelf(cast.getInput()).isUnsignedInteger()));
}

int64_t graft::findJointEnd(AtenCall &call, ArrayRef<Value> indices) {
  int64_t rank = 1;
  for (Value index : indices)
    if (index && !isMask(call, index))
      rank = std::max(rank, getRank(index));
  auto isAbsent = [](Value index) { return !index; };
  ArrayRef<Value> given = indices.drop_while(isAbsent);
  bool areAdjacent = llvm::all_of(given.drop_until(isAbsent), isAbsent);
  return rank - 1 +
         (areAdjacent ? static_cast<int64_t>(indices.size() - given.size())
                      : 0);
}

SmallVector<Value> graft::expandMasks(AtenCall &call, ArrayRef<Value> indices,
                                      std::optional<IndexExpr> count) {
  SmallVector<Value> expanded;
  for (Value index : indices) {
    if (!isMask(call, index)) {
      expanded.push_back(index);
      continue;
    }
    if (!getRank(index))
      call.decline("it indexes with a mask of rank zero");
    Value mask = call.convert(index, call.getI1Type());
    if (count)
      call.bindSize(*count, countTrue(call, mask));
    else
      count = call.readSize(countTrue(call, mask));
    expanded.append(unravel(findTrue(call, mask, *count), getShape(mask)));
  }
  return expanded;
}
