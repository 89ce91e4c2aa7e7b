//===- WholeAttention.cpp - Which attention each emitter takes whole ------===//

#include "graft/Dialect/Graft/Transforms/Passes.h"

using namespace mlir;
using namespace graft;

static bool hasHeadsUpTo(AttentionOp op, int64_t most) {
  auto fits = [&](Value tensor) {
    std::optional<int64_t> size = getShape(tensor).back().getConstant();
    return size && *size > 0 && *size <= most;
  };
  return fits(op.getQuery()) && fits(op.getValue());
}

bool graft::suitsCpuAttention(AttentionOp op) {
  return hasHeadsUpTo(op, 256) && !op.getLogSum() &&
         getShape(op.getQuery()).end()[-2] != 1;
}

bool graft::hasFewQueries(AttentionOp op) {
  return getShape(op.getQuery()).end()[-2].getConstant().value_or(INT64_MAX) <=
         4;
}

bool graft::suitsGpuAttention(AttentionOp op) {
  if (IndexExpr::product(getShape(op.getType())) == 0)
    return false;
  return hasFewQueries(op)
             ? hasHeadsUpTo(op, 256)
             : hasHeadsUpTo(op, 128) && !op.getType().getElementType().isF64();
}
