//===- AttentionEmitter.cpp - What the CPU's attention kernels share ------===//

#include "AttentionEmitter.h"
#include "Math/Polynomials.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

AttentionEmitter::AttentionEmitter(CpuEmitter &b, unsigned lanes)
    : b(b), op(cast<AttentionOpInterface>(b.kernel.dominant)),
      element(getComputeType(op.getQuery().getType().getElementType())),
      queries(getShape(op.getQuery()).end()[-2]),
      keys(getShape(op.getKey()).end()[-2]),
      depth(op.getQuery().getType().getShape().back()),
      width(op.getValue().getType().getShape().back()), lanes(lanes) {}

Shape AttentionEmitter::at(ArrayRef<IndexExpr> position) const {
  Shape index = batch;
  llvm::append_range(index, position);
  return index;
}

Shape AttentionEmitter::atShared(const IndexExpr &row,
                                 const IndexExpr &column) const {
  Shape index = sharedBatch;
  index.append({row, column});
  return index;
}

void AttentionEmitter::prefetchRow(Value tensor, const IndexExpr &key) {
  auto place = b.locate(tensor, atShared(key, 0));
  if (!place)
    return;
  int64_t bytes = cast<ShapedType>(tensor.getType()).getShape().back() *
                  getElementBytes(place->memory.element);
  for (int64_t line = 0; line < bytes; line += kCacheLine)
    b.prefetch(*place, line);
}

Value AttentionEmitter::keepHigher(Value score, Value peak) {
  Value isHigher =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, score, peak);
  return b.apply<arith::SelectOp>({isHigher, score, peak});
}

Value AttentionEmitter::equals(Value value, double number) {
  return arith::CmpFOp::create(
      b, arith::CmpFPredicate::OEQ, value,
      b.constant(element, number, getLaneCount(value)));
}

Value AttentionEmitter::readOfScores(Value tensor, const IndexExpr &query,
                                     const IndexExpr &key, Value inside) {
  llvm::SaveAndRestore restore(b.mask,
                               inside ? b.splat(inside, lanes) : inside);
  return b.read(tensor, at({query, key}));
}

Value AttentionEmitter::readBias(const IndexExpr &query, const IndexExpr &key,
                                 Value inside) {
  Value bias = readOfScores(op.getMask(), query, key, inside);
  return getElementTypeOrSelf(bias).isInteger(1)
             ? hide(b.constant(element, 0), bias)
             : bias;
}

Value AttentionEmitter::hide(Value scores, Value visible) {
  return visible ? b.apply<arith::SelectOp>(
                       {visible, scores, b.constant(element, -kInfinity)})
                 : scores;
}

Value AttentionEmitter::getShift(Value peak) {
  return b.apply<arith::SelectOp>(
      {equals(peak, -kInfinity), b.constant(element, 0), peak});
}

Value AttentionEmitter::decay(Value score, Value shift) {
  Value below = b.apply<arith::SubFOp>({score, shift});
  return element.isF32() ? approximateDecay(b, below)
                         : b.apply<math::ExpOp>(below);
}

Value AttentionEmitter::invert(Value total) {
  Value inverse = b.apply<arith::DivFOp>({b.constant(element, 1), total});
  return b.apply<arith::SelectOp>(
      {equals(total, 0), b.constant(element, 0), inverse});
}

Value AttentionEmitter::convert(Value value, Type to) {
  if (getElementTypeOrSelf(value) == to)
    return value;
  return to.isF64() ? b.convert<arith::ExtFOp>(value, to)
                    : b.convert<arith::TruncFOp>(value, to);
}

void AttentionEmitter::emitRow(const IndexExpr &query,
                               const CpuEmitter::Place &sums, Value inverse) {
  b.forEachVector(
      width, limitWidth(lanes, width), [&](const IndexExpr &feature) {
        Value result = b.apply<arith::MulFOp>(
            {convert(b.load(sums.memory, sums.offset + feature), element),
             inverse});
        if (Type stored = getElementTypeOrSelf(op->getResult(0));
            stored != element)
          result = b.roundTo(result, stored);
        b.emitEpilogue(at({query, feature}), result);
      });
}
