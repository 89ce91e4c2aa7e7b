//===- GroupedProduct.cpp - A grouped product in simpler ops --------------===//

#include "graft/Dialect/Graft/Transforms/GroupedProduct.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

using namespace mlir;
using namespace graft;

bool graft::hasFewRows(GroupedMatmulOp op) {
  constexpr int64_t kMostRows = 64;
  return SymbolRanges(op->getParentOfType<func::FuncOp>())
      .isAtMost(getShape(op.getLhs())[0],
                std::min(op.getEnds().getType().getDimSize(0), kMostRows));
}

Value graft::findGroupsOfRows(TensorBuilder &b, Value ends,
                              const IndexExpr &rows) {
  IndexExpr borders = getShape(ends)[0] - 1;
  Formula row(b, b.iota({rows, borders}, 0));
  Value passed = (row >= b.slice(ends, 0, 0, borders)).to(b.getI64Type());
  return MaterializeOp::create(b, b.reduce(BinaryKind::Add, passed, 1));
}

Value graft::multiplyRowByRow(TensorBuilder &b, GroupedMatmulOp op) {
  Shape lhs = getShape(op.getLhs());
  Shape terms{lhs[0], getShape(op.getType())[1], lhs[1]};
  Value group =
      b.reshape(findGroupsOfRows(b, op.getEnds(), lhs[0]), {lhs[0], 1, 1});
  Formula weights(
      b, b.gather(op.getRhs(), {group, b.iota(terms, 2), b.iota(terms, 1)}));
  return b.reduce(BinaryKind::Add, weights * b.unsqueeze(op.getLhs(), 1), 2);
}
