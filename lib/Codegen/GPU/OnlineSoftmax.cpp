//===- OnlineSoftmax.cpp - What the attention emitters share --------------===//

#include "OnlineSoftmax.h"
#include "graft/Conversion/ScalarMath.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace graft;

OnlineSoftmax::OnlineSoftmax(GpuEmitter &b)
    : op(cast<AttentionOpInterface>(b.kernel.dominant)),
      element(getComputeType(op.getQuery().getType().getElementType())),
      queries(getShape(op.getQuery()).end()[-2]),
      keys(getShape(op.getKey()).end()[-2]),
      depth(op.getKey().getType().getShape().back()),
      width(op.getValue().getType().getShape().back()),
      paddedWidth(llvm::divideCeilSigned(width, 16) * 16), b(b) {}

IndexExpr OnlineSoftmax::launch(const IndexExpr &blocks, unsigned threads,
                                int64_t parts, int64_t heads) {
  blockHeads = heads;
  Shape space(ArrayRef(getShape(op.getQuery())).drop_back(2));
  if (heads > 1)
    space.back() = space.back().floorDiv(heads);
  space.push_back(blocks);
  meeting =
      std::make_unique<Meeting>(b, IndexExpr::product(space), parts, threads);
  batch = b.getPoint(meeting->tile, space);
  IndexExpr block = batch.pop_back_val();
  if (heads > 1)
    batch.back() = batch.back() * heads;
  sharedBatch = batch;
  if (!batch.empty())
    sharedBatch.back() = batch.back().floorDiv(op.getGroupSize());
  return block;
}

void OnlineSoftmax::share(
    const IndexExpr &count, const IndexExpr &extent,
    function_ref<void(const IndexExpr &, const IndexExpr &)> body) {
  if (meeting->most == 1)
    return body(0, count);
  auto bind = [&](const IndexExpr &rounds) {
    return b.bind(b.index(rounds), extent + kLeastRounds + 1);
  };
  IndexExpr all = bind(count);
  IndexExpr each =
      bind(IndexExpr::max(all.ceilDiv(meeting->parts), kLeastRounds));
  present =
      b.bind(b.index(IndexExpr::max(all.ceilDiv(each), 1)), meeting->most + 1);
  b.when(b.isBelow(meeting->part, present), [&] {
    IndexExpr first = bind(meeting->part * each);
    body(first, bind(IndexExpr::min(each, all - first)));
  });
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

static KeyRange joinLanes(GpuEmitter &b, KeyRange range, unsigned lanes) {
  for (unsigned bits = 1; bits < lanes; bits *= 2)
    range = range.join(
        b, {b.exchange(range.begin, bits), b.exchange(range.end, bits)});
  return range;
}

std::pair<IndexExpr, IndexExpr>
OnlineSoftmax::findKeys(const IndexExpr &firstQuery, int64_t count) {
  constexpr int64_t kLanes = 16;
  if (!op.getKeyRange())
    return {0, keys};
  KeyRange all = KeyRange::getEmpty(b);
  for (int64_t first = 0; first < count; first += kLanes)
    all = all.join(b, getKeyRange(firstQuery + b.thread.mod(kLanes) + first));
  return joinLanes(b, all, kLanes).bind(b);
}

std::pair<IndexExpr, IndexExpr>
OnlineSoftmax::findQueries(const IndexExpr &firstKey, int64_t count) {
  if (!op.getKeyRange())
    return {0, queries};
  KeyRange own = KeyRange::findQueries(b, batch, firstKey, count,
                                       b.thread.mod(kWarpSize), kWarpSize);
  return joinLanes(b, own, kWarpSize).bind(b, queries);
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

Value OnlineSoftmax::dropOut(Value number, const IndexExpr &query,
                             const IndexExpr &key) {
  if (!op.getDropout())
    return number;
  Shape index = at(b.clamp(query, queries), b.clamp(key, keys));
  return b.apply<arith::MulFOp>({number, b.read(op.getDropout(), index)});
}

void OnlineSoftmax::storeTotals(const Memory &parts, const IndexExpr &row,
                                Value peak, Value total) {
  b.store(parts, row * getPitch() + paddedWidth, peak);
  b.store(parts, row * getPitch() + paddedWidth + 1, total);
}

OnlineSoftmax::Values
OnlineSoftmax::merge(const Memory &parts, const IndexExpr &count,
                     function_ref<IndexExpr(const IndexExpr &)> getRow,
                     const IndexExpr &column) {
  auto load = [&](const IndexExpr &part, const IndexExpr &offset) {
    return b.load(parts, getRow(part) + offset);
  };
  Value peak = b.loop(
      count, b.constant(element, -kInfinity),
      [&](const IndexExpr &part, ValueRange before) {
        return Values{getPeak({before[0], load(part, paddedWidth)}, 0, 0)};
      })[0];
  Values sums = b.loop(
      count,
      {b.constant(element, 0), b.constant(element, 0, b.getWidth(column))},
      [&](const IndexExpr &part, ValueRange before) {
        Value weight = getWeight(load(part, paddedWidth), peak);
        auto add = [&](Value running, const IndexExpr &offset) {
          return b.apply<arith::AddFOp>(
              {running, b.apply<arith::MulFOp>({weight, load(part, offset)})});
        };
        return Values{add(before[0], paddedWidth + 1), add(before[1], column)};
      });
  return {peak, sums[0], sums[1]};
}

void OnlineSoftmax::emitResult(const Shape &index, Value isFirstColumn,
                               ValueRange merged) {
  Value peak = merged[0], total = merged[1], zero = b.constant(element, 0);
  Value scale = b.apply<arith::DivFOp>({b.constant(element, 1), total});
  scale = b.select(buildCompare(b, Predicate::Eq, total, zero), zero, scale);
  Value result = b.apply<arith::MulFOp>({merged[2], scale});
  if (Type stored = getElementTypeOrSelf(op->getResult(0)); stored != element)
    result = b.roundTo(result, stored);
  b.emitEpilogue(index, result);
  if (op->getNumResults() > 1)
    b.when(isFirstColumn, [&] {
      b.emitEpilogue(
          ArrayRef(index).drop_back(),
          b.apply<arith::AddFOp>({peak, math::LogOp::create(b, total)}),
          /*source=*/1);
    });
}

void OnlineSoftmax::finish(const Memory &parts, int64_t count, int64_t rows,
                           const IndexExpr &firstQuery) {
  b.barrier();
  unsigned lanes = rows == blockHeads ? 1 : getVectorWidth(element, width);
  // Passes each vector's index in the result, where its row starts in a part,
  // whether it is the first of that row, and what this block has merged.
  auto forEachVector = [&](auto body) {
    b.forEachPoint({rows, width / lanes}, [&](const Shape &point) {
      IndexExpr query = blockHeads > 1 ? firstQuery : firstQuery + point[0];
      b.when(b.isBelow(query, queries), [&] {
        Shape index = at(b.bind(b.index(query), queries),
                         point[1] * lanes + b.getLane(lanes));
        if (blockHeads > 1)
          index.end()[-3] = index.end()[-3] + point[0];
        auto getRow = [&](const IndexExpr &part) {
          return (point[0] + part * rows) * getPitch();
        };
        body(index, getRow(0), b.isBelow(point[1], 1),
             merge(parts, count, getRow, index.back()));
      });
    });
  };
  if (meeting->most == 1)
    return forEachVector(
        [&](const Shape &index, const IndexExpr &, Value isFirst,
            ValueRange own) { emitResult(index, isFirst, own); });

  Memory all = meeting->reserve(element, rows * getPitch());
  Value isLast = meeting->arrive(present, [&] {
    forEachVector([&](const Shape &index, const IndexExpr &row, Value isFirst,
                      ValueRange own) {
      IndexExpr start = meeting->getOffset(meeting->part) + row;
      b.store(all, start + index.back(), own[2]);
      b.when(isFirst, [&] {
        storeTotals(all, start.floorDiv(getPitch()), own[0], own[1]);
      });
    });
  });
  b.when(isLast, [&] {
    forEachVector([&](const Shape &index, const IndexExpr &row, Value isFirst,
                      ValueRange own) {
      auto getRow = [&](const IndexExpr &part) {
        return meeting->getOffset(part) + row;
      };
      emitResult(index, isFirst, b.when(b.isBelow(1, present), own, [&] {
        return merge(all, present, getRow, index.back());
      }));
    });
  });
}
