//===- IntegerProduct.cpp - Builds an integer matmul ----------------------===//

#include "graft/Dialect/Graft/Transforms/IntegerProduct.h"

using namespace mlir;
using namespace graft;

Value graft::padToMultiple(TensorBuilder &b, Value tensor, int64_t unit) {
  IndexExpr size = getShape(tensor).back();
  return b.pad(tensor, getRank(tensor) - 1, 0, size.ceilDiv(unit) * unit - size,
               b.full({}, getElementTypeOrSelf(tensor), 0.0));
}

Value graft::splitGroups(TensorBuilder &b, Value tensor, int64_t size) {
  Shape shape = getShape(tensor);
  shape.back() = shape.back().floorDiv(size);
  shape.push_back(size);
  return b.reshape(tensor, shape);
}

PackedRows PackedRows::pack(TensorBuilder &b, Value integers, int64_t bits) {
  PackedRows packed{{}, bits};
  int64_t steps = 32 / bits;
  IndexExpr count = getShape(integers)[1].floorDiv(steps);
  for (int64_t step : llvm::seq(steps)) {
    Formula number(b, b.slice(integers, 1, step, count, steps));
    Formula part = (number.to(b.getI32Type()) + packed.getBias())
                       .apply(BinaryKind::Shl, step % 4 * 8 + step / 4 * 4);
    packed.words = step ? part | packed.words : part;
  }
  packed.words = MaterializeOp::create(b, packed.words);
  return packed;
}

Formula PackedRows::gather(TensorBuilder &b, Value rows, Value columns,
                           bool wrap) const {
  int64_t steps = 32 / bits;
  Formula column(b, columns);
  Formula word(b, b.gather(words, {rows, column / steps}, wrap));
  Formula step = column.to(b.getI32Type()) & (steps - 1);
  Formula bit = (step & 3) * 8 + (step & 4);
  return (word.apply(BinaryKind::Shr, bit) & (2 * getBias() - 1)) - getBias();
}

Value PackedRows::getOffsets(TensorBuilder &b, Value groups) const {
  Formula sums(b, b.reduce(BinaryKind::Add, b.convert(groups, b.getI32Type()),
                           getRank(groups) - 1));
  return sums * -getBias();
}

Value PackedRows::multiply(TensorBuilder &b, Value lhs, Value offsets,
                           Value lhsScales, Value ownScales) const {
  Type element = lhsScales || ownScales ? Type(b.getF32Type()) : b.getI32Type();
  Value rhs = b.transpose(words);
  Value columnScales = ownScales ? b.widen(b.transpose(ownScales)) : Value();
  return IntegerMatmulOp::create(
      b, getTensorType({getShape(lhs)[0], getShape(words)[0]}, element), lhs,
      rhs, offsets, lhsScales, columnScales);
}
