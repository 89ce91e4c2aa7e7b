//===- OnlineSoftmax.cpp - What the attention emitters share --------------===//

#include "OnlineSoftmax.h"
#include "graft/Conversion/ScalarMath.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace graft;

OnlineSoftmax::OnlineSoftmax(GpuEmitter &b)
    : op(cast<AttentionOp>(b.kernel.dominant)),
      element(getComputeType(op.getType().getElementType())),
      queries(getShape(op.getQuery()).end()[-2]),
      keys(getShape(op.getKey()).end()[-2]),
      depth(op.getKey().getType().getShape().back()),
      width(op.getValue().getType().getShape().back()),
      paddedWidth(llvm::divideCeilSigned(width, 16) * 16), b(b) {}

IndexExpr OnlineSoftmax::launch(const IndexExpr &blocks, unsigned threads,
                                int64_t heads) {
  Shape space(ArrayRef(getShape(op.getQuery())).drop_back(2));
  if (heads > 1)
    space.back() = space.back().floorDiv(heads);
  space.push_back(blocks);
  batch = b.getPoint(b.launch(IndexExpr::product(space), threads), space);
  IndexExpr block = batch.pop_back_val();
  if (heads > 1)
    batch.back() = batch.back() * heads;
  sharedBatch = batch;
  if (!batch.empty())
    sharedBatch.back() = batch.back().floorDiv(op.getGroupSize());
  return block;
}

Shape OnlineSoftmax::at(const IndexExpr &row, const IndexExpr &column) const {
  Shape index = batch;
  index.append({row, column});
  return index;
}

KeyRange OnlineSoftmax::getKeyRange(const IndexExpr &query) {
  return KeyRange::read(b,
                        ArrayRef(at(b.clamp(query, queries), 0)).drop_back());
}

Value OnlineSoftmax::getScore(Value product, const IndexExpr &query,
                              const IndexExpr &key) {
  Value hidden = b.constant(element, -kInfinity);
  Value score = b.apply<arith::MulFOp>(
      {product, b.constant(element, op.getScale().convertToDouble())});
  if (Value mask = op.getMask()) {
    Value bias = b.read(mask, at(b.clamp(query, queries), b.clamp(key, keys)));
    // Adding, as PyTorch does, lets a NaN through where selecting would not.
    if (bias.getType().isInteger(1))
      bias = b.select(bias, b.constant(element, 0), hidden);
    score = b.apply<arith::AddFOp>({score, bias});
  }
  Value visible = b.isBelow(key, keys);
  if (op.getKeyRange())
    visible = b.both(visible, getKeyRange(query).contains(b, key));
  if (op.getCausal())
    visible = b.both(
        visible, buildCompare(b, Predicate::Le, b.index(key), b.index(query)));
  return b.select(visible, score, hidden);
}

/// It passes over a NaN, whose weight is NaN whatever the peak.
Value OnlineSoftmax::getPeak(ValueRange scores, unsigned low, unsigned high) {
  Value peak = scores[0];
  for (Value score : scores.drop_front())
    peak = b.apply<arith::MaxNumFOp>({peak, score});
  for (unsigned bits = low; bits < high; bits *= 2)
    peak = b.apply<arith::MaxNumFOp>({peak, b.exchange(peak, bits)});
  return peak;
}

Value OnlineSoftmax::addAcross(Value value, unsigned low, unsigned high) {
  for (unsigned bits = low; bits < high; bits *= 2)
    value = b.apply<arith::AddFOp>({value, b.exchange(value, bits)});
  return value;
}

Value OnlineSoftmax::getWeight(Value score, Value peak) {
  Value seesNone =
      buildCompare(b, Predicate::Eq, peak, b.constant(element, -kInfinity));
  Value distance = b.apply<arith::SubFOp>(
      {score, b.select(seesNone, b.constant(element, 0), peak)});
  return math::Exp2Op::create(
      b, b.apply<arith::MulFOp>(
             {distance, b.constant(element, llvm::numbers::log2e)}));
}

void OnlineSoftmax::storeTotals(const Memory &parts, const IndexExpr &row,
                                Value peak, Value total) {
  b.store(parts, row * getPitch() + paddedWidth, peak);
  b.store(parts, row * getPitch() + paddedWidth + 1, total);
}

void OnlineSoftmax::finish(const Memory &parts, int64_t count, int64_t rows,
                           const IndexExpr &firstQuery) {
  b.barrier();
  int64_t columns = op.getType().getShape().back();
  unsigned lanes = rows == 1 ? 1 : getVectorWidth(element, columns);
  b.forEachPoint({rows, columns / lanes}, [&](const Shape &point) {
    IndexExpr query = firstQuery + point[0];
    IndexExpr column = point[1] * lanes + b.getLane(lanes);
    auto load = [&](int64_t part, const IndexExpr &offset) {
      return b.load(parts, (point[0] + part * rows) * getPitch() + offset);
    };
    b.when(b.isBelow(query, queries), [&] {
      Values peaks = llvm::map_to_vector(llvm::seq(count), [&](int64_t part) {
        return load(part, paddedWidth);
      });
      Value peak = getPeak(peaks, 0, 0), zero = b.constant(element, 0);
      Value total = zero, sum = zero;
      for (int64_t part : llvm::seq(count)) {
        Value weight = getWeight(peaks[part], peak);
        auto add = [&](Value running, const IndexExpr &offset) {
          return b.apply<arith::AddFOp>(
              {running, b.apply<arith::MulFOp>({weight, load(part, offset)})});
        };
        total = add(total, paddedWidth + 1);
        sum = add(sum, column);
      }
      Value scale = b.apply<arith::DivFOp>({b.constant(element, 1), total});
      scale =
          b.select(buildCompare(b, Predicate::Eq, total, zero), zero, scale);
      Value result = b.apply<arith::MulFOp>({sum, scale});
      if (Type stored = op.getType().getElementType(); stored != element)
        result = b.roundTo(result, stored);
      Shape index = at(b.bind(b.index(query), queries), column);
      b.emitEpilogue(index, result);
      if (op.getLogSumExp())
        b.when(b.isBelow(point[1], 1), [&] {
          b.emitEpilogue(
              ArrayRef(index).drop_back(),
              b.apply<arith::AddFOp>({peak, math::LogOp::create(b, total)}),
              /*source=*/1);
        });
    });
  });
}
