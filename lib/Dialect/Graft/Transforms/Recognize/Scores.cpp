//===- Scores.cpp - Attention that a model spells out ---------------------===//

#include "Recognizers.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

using namespace mlir;
using namespace graft;

/// The op that gives a tensor, through ops that keep its elements in order, if
/// nothing else needs any of them.
template <typename Op>
static Op findSole(Value tensor) {
  for (Operation *op = tensor.getDefiningOp();
       op && op->hasOneUse() && !op->hasAttr(attr::kClaim);
       op = op->getOperand(0).getDefiningOp()) {
    if (auto found = dyn_cast<Op>(op))
      return found;
    if (!isa<ReshapeOp, MaterializeOp>(op))
      break;
  }
  return {};
}

/// The product of queries and keys, and the constant that it is multiplied by.
static std::pair<MatmulOp, double> findProduct(Value scores) {
  auto scaled = findSole<BinaryOp>(scores);
  if (!scaled)
    return {findSole<MatmulOp>(scores), 1};
  double factor = getSplat(scaled.getRhs()).value_or(0);
  if (scaled.getKind() == BinaryKind::Div)
    factor = 1 / factor;
  else if (scaled.getKind() != BinaryKind::Mul)
    return {};
  return {std::isnormal(factor) ? findSole<MatmulOp>(scaled.getLhs()) : nullptr,
          factor};
}

Value graft::recognizeAttention(MatmulOp op, const SymbolRanges &ranges) {
  auto softmax = findSole<SoftmaxOp>(op.getLhs());
  auto masked = softmax ? findSole<BinaryOp>(softmax.getInput()) : nullptr;
  if (!masked || masked.getKind() != BinaryKind::Add ||
      !op.getType().getElementType().isF32())
    return {};
  auto [product, scale] = findProduct(masked.getLhs());
  Shape shape = getShape(masked.getType());
  auto hasSameRows = [&](Value scores) {
    return getRank(scores) >= 2 && ArrayRef(getShape(scores)).take_back(2) ==
                                       ArrayRef(shape).take_back(2);
  };
  if (!product || !hasSameRows(product) || !hasSameRows(op.getLhs()) ||
      !hasSameRows(softmax) ||
      softmax.getDimAttr().getInt() != getRank(softmax) - 1 ||
      ranges.isAtMost(shape.back(), kFewKeys))
    return {};

  TensorBuilder b(op);
  auto withHeads = [&](Value matrices) {
    Shape sizes(ArrayRef(shape).drop_back(2));
    llvm::append_range(sizes, ArrayRef(getShape(matrices)).take_back(2));
    return b.reshape(matrices, sizes);
  };
  Value query = withHeads(product.getLhs());
  Value key = b.transpose(withHeads(product.getRhs()));
  Value value = withHeads(op.getRhs()), mask = masked.getRhs();
  Shape sizes = shape;
  sizes.back() = getShape(value).back();
  auto whole =
      AttentionOp::create(b, getTensorType(sizes, b.getF32Type()), Type(),
                          query, key, value, mask, APFloat(scale));
  recognizeGroupedHeads(whole);
  Formula result(b, whole.getResult());
  if (!softmax.getSafe()) {
    // A query that sees no key gives NaN here, and zeros in that op.
    if (auto broadcast = mask.getDefiningOp<BroadcastOp>();
        broadcast && getRank(broadcast.getInput()))
      mask = broadcast.getInput();
    Formula peaks(b, b.reduceKeeping(BinaryKind::Max, mask, getRank(mask) - 1));
    result = result.where(peaks != -kInfinity, std::nan(""));
  }
  return b.reshape(result, getShape(op.getType()));
}
