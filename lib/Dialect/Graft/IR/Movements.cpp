//===- Movements.cpp - Indices and folders of the ops that only move ------===//

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

Shape ReshapeOp::getInputIndex(ArrayRef<IndexExpr> index, unsigned) {
  return reshapeIndex(index, getShape(getType()), getShape(getInput()));
}

Shape ReshapeOp::getResultIndex(ArrayRef<IndexExpr> index) {
  return reshapeIndex(index, getShape(getInput()), getShape(getType()));
}

Shape PermuteOp::getInputIndex(ArrayRef<IndexExpr> index, unsigned) {
  return Shape(applyPermutation(index, invertPermutationVector(getOrder())));
}

Shape PermuteOp::getResultIndex(ArrayRef<IndexExpr> index) {
  return Shape(applyPermutation(index, getOrder()));
}

Shape BroadcastOp::getInputIndex(ArrayRef<IndexExpr> index, unsigned) {
  Shape from = getShape(getInput()), result(index.take_back(from.size()));
  for (auto [position, size] : llvm::zip(result, from))
    if (size == 1)
      position = 0;
  return result;
}

Shape SliceOp::getInputIndex(ArrayRef<IndexExpr> index, unsigned) {
  Shape result(index);
  result[getDim()] =
      getStart().getValue() + index[getDim()] * getStepAttr().getInt();
  return result;
}

Shape ConcatOp::getInputIndex(ArrayRef<IndexExpr> index, unsigned input) {
  Shape result(index);
  for (Value earlier : getInputs().take_front(input))
    result[getDim()] = result[getDim()] - getShape(earlier)[getDim()];
  return result;
}

Shape MaterializeOp::getInputIndex(ArrayRef<IndexExpr> index, unsigned) {
  return Shape(index);
}

/// Folds a view of which two in a row are one, and which may change nothing.
template <typename View>
static OpFoldResult foldRepeatedView(View view) {
  if (view.getInput().getType() == view.getType())
    return view.getInput();
  auto inner = view.getInput().template getDefiningOp<View>();
  if (!inner)
    return {};
  if (inner.getInput().getType() == view.getType())
    return inner.getInput();
  view.getInputMutable().assign(inner.getInput());
  return view.getResult();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldRepeatedView(*this); }

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldRepeatedView(*this); }

OpFoldResult PermuteOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<PermuteOp>();
  if (inner) {
    setOrder(applyPermutation(inner.getOrder(), getOrder()));
    getInputMutable().assign(inner.getInput());
  }
  if (isIdentityPermutation(getOrder()))
    return getInput();
  return inner ? getResult() : OpFoldResult();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  bool whole = getInput().getType() == getType() &&
               getStart().getValue() == 0 && getStep() == 1;
  return whole ? getInput() : OpFoldResult();
}
