//===- Attention.cpp - Attention in one pass on the CPU -------------------===//
//
// A task takes a block of queries, one to a vector lane, through the keys block
// by block with an online softmax. With queries in the lanes, keys and values
// are read where they lie, and the softmax needs no reduction across lanes.
//
//===----------------------------------------------------------------------===//

#include "BlockAttention.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class FlashAttention : BlockAttention {
public:
  FlashAttention(CpuEmitter &b, schedule::CpuAttentionAttr schedule)
      : BlockAttention(b, schedule), transposed(allocateRows(pad(depth))),
        scores(allocateRows(otherBlock)), sums(allocateRows(pad(width))),
        highest(allocateRows(1)) {}
  IndexExpr emit();

private:
  Values filled(double value) {
    return Values(vectors, b.constant(element, value, lanes));
  }
  Values computeScores(const IndexExpr &firstKey, const IndexExpr &count,
                       ValueRange peaks);
  Values maskScores(const IndexExpr &firstKey, const IndexExpr &count,
                    ValueRange peaks);
  void addValues(const IndexExpr &firstKey, const IndexExpr &count,
                 ValueRange corrections);
  Values attendTo(const IndexExpr &firstKey, const IndexExpr &count,
                  ValueRange state);
  void storeResults(ValueRange totals, const IndexExpr &count);
  void storeLogSumExp(ValueRange state, const IndexExpr &count);

  /// Each has a row for every feature or key, and a column for every query.
  Memory transposed, scores, sums, highest;
};
} // namespace

/// Stores the scaled scores, and gives the greatest so far.
Values FlashAttention::computeScores(const IndexExpr &firstKey,
                                     const IndexExpr &count, ValueRange peaks) {
  bool isMasked = !op.getLimits().empty() || op.getCausal();
  Value scale = b.constant(element, op.getScale().convertToDouble());
  for (unsigned vector : llvm::seq(vectors))
    b.store(highest, slot(0, vector), peaks[vector]);
  RowTiles tiles(count, tileRows);
  b.forEach(tiles.count, [&](const IndexExpr &tile) {
    tiles.withRows(b, tile, [&](const Shape &rows) {
      auto key = [&](unsigned row, const IndexExpr &feature) {
        return b.read(op.getKey(), atShared(firstKey + rows[row], feature));
      };
      Values products = multiply(key, rows.size(), transposed, depth);
      for (Value &product : products)
        product = b.apply<arith::MulFOp>({product, scale});
      storeTile(scores, rows, products);
      for (unsigned vector : llvm::seq(isMasked ? 0 : vectors)) {
        Value peak = b.load(highest, slot(0, vector));
        for (size_t row : llvm::seq(rows.size()))
          peak = keepHigher(products[row * vectors + vector], peak);
        b.store(highest, slot(0, vector), peak);
      }
    });
  });
  if (isMasked)
    return maskScores(firstKey, count, peaks);
  return llvm::map_to_vector(llvm::seq(vectors), [&](unsigned vector) {
    return b.load(highest, slot(0, vector));
  });
}

/// Masks the scores in place, and gives the greatest so far.
Values FlashAttention::maskScores(const IndexExpr &firstKey,
                                  const IndexExpr &count, ValueRange peaks) {
  return b.loop(count, peaks, [&](const IndexExpr &key, ValueRange running) {
    Values next;
    for (int64_t vector : llvm::seq<int64_t>(vectors)) {
      Value score = b.load(scores, slot(key, vector));
      IndexExpr query = firstOwn + slot(0, vector);
      if (op.getMask())
        score = b.apply<arith::AddFOp>(
            {score,
             readBias(query, firstKey + key, b.isBelow(query, queries))});
      score = hide(score, seesKey(firstKey + key, vector));
      b.store(scores, slot(key, vector), score);
      next.push_back(keepHigher(score, running[vector]));
    }
    return next;
  });
}

void FlashAttention::addValues(const IndexExpr &firstKey,
                               const IndexExpr &count, ValueRange corrections) {
  RowTiles tiles(width, tileRows);
  b.forEach(tiles.count, [&](const IndexExpr &tile) {
    tiles.withRows(b, tile, [&](const Shape &features) {
      auto value = [&](unsigned row, const IndexExpr &key) {
        return b.read(op.getValue(), atShared(firstKey + key, features[row]));
      };
      Values added = multiply(value, features.size(), scores, count);
      for (auto [position, sum] : llvm::enumerate(added)) {
        auto vector = static_cast<unsigned>(position % vectors);
        Value before = b.load(sums, slot(features[position / vectors], vector));
        sum = vector::FMAOp::create(b, before, corrections[vector], sum);
      }
      storeTile(sums, features, added);
    });
  });
}

/// The state is the greatest score of each query, then the sum of its weights.
/// A block's sums start from zero, so that those of many keys do not drift.
Values FlashAttention::attendTo(const IndexExpr &firstKey,
                                const IndexExpr &count, ValueRange state) {
  Values peaks = computeScores(firstKey, count, state.take_front(vectors));

  Values shifts, corrections, totals;
  for (unsigned vector : llvm::seq(vectors)) {
    shifts.push_back(getShift(peaks[vector]));
    corrections.push_back(decay(state[vector], shifts.back()));
    totals.push_back(b.constant(element, 0, lanes));
  }
  totals = b.loop(count, totals, [&](const IndexExpr &key, ValueRange running) {
    prefetchRow(op.getValue(), firstKey + key);
    prefetchRow(op.getKey(), firstKey + key + otherBlock);
    Values next;
    for (unsigned vector : llvm::seq(vectors)) {
      Value weight = decay(b.load(scores, slot(key, vector)), shifts[vector]);
      next.push_back(b.apply<arith::AddFOp>({running[vector], weight}));
      if (Value dropout = op.getDropout()) {
        IndexExpr query = firstOwn + slot(0, vector);
        weight = b.apply<arith::MulFOp>(
            {weight, readOfScores(dropout, query, firstKey + key,
                                  b.isBelow(query, queries))});
      }
      b.store(scores, slot(key, vector), weight);
    }
    return next;
  });
  addValues(firstKey, count, corrections);
  for (unsigned vector : llvm::seq(vectors))
    peaks.push_back(vector::FMAOp::create(b, state[vectors + vector],
                                          corrections[vector], totals[vector]));
  return peaks;
}

void FlashAttention::storeResults(ValueRange totals, const IndexExpr &count) {
  for (auto [vector, total] : llvm::enumerate(totals))
    b.store(scores, slot(0, static_cast<int64_t>(vector)), invert(total));
  forEachColumn(sums, width, count,
                [&](const IndexExpr &query, const CpuEmitter::Place &row) {
                  emitRow(b.bind(b.index(firstOwn + query), queries), row,
                          b.load(scores, query));
                });
}

void FlashAttention::storeLogSumExp(ValueRange state, const IndexExpr &count) {
  for (unsigned vector : llvm::seq(vectors))
    b.store(
        scores, slot(0, vector),
        b.apply<arith::AddFOp>(
            {state[vector], b.apply<math::LogOp>(state[vectors + vector])}));
  b.forEach(count, [&](const IndexExpr &query) {
    b.emitEpilogue(at(b.bind(b.index(firstOwn + query), queries)),
                   b.load(scores, query), /*source=*/1);
  });
}

IndexExpr FlashAttention::emit() {
  Shape space = getShape(op.getQuery());
  space.pop_back_n(2);
  space.push_back(queries.ceilDiv(ownBlock));
  return b.forEachTask(space, [&](Shape task) {
    IndexExpr block = task.pop_back_val();
    firstOwn = block * ownBlock;
    sharedBatch = batch = task;
    if (int64_t group = op.getGroupSize(); group > 1)
      sharedBatch.back() = b.bind(b.index(batch.back().floorDiv(group)),
                                  getShape(op.getKey()).end()[-3]);
    auto [begin, end] = loadRanges();
    IndexExpr whole = keys.floorDiv(otherBlock), seen = whole;
    if (end != keys)
      seen = b.bind(b.index(IndexExpr::min(whole, end.ceilDiv(otherBlock))),
                    whole + 1);
    loadOwn(op.getQuery(), transposed);
    clear(sums, width);
    Values state = filled(-kInfinity);
    state.append(filled(0));
    if (whole != 0)
      state =
          b.loop(begin.floorDiv(otherBlock), seen, whole, state,
                 [&](const IndexExpr &number, ValueRange running) {
                   return attendTo(number * otherBlock, otherBlock, running);
                 });
    if (IndexExpr rest = keys.mod(otherBlock); rest != 0) {
      IndexExpr firstKey = whole * otherBlock;
      Value isSeen = end == keys ? Value() : b.isBelow(firstKey, end);
      if (!rest.getConstant()) {
        firstKey = b.bind(b.index(whole), whole + 1) * otherBlock;
        rest = b.bind(b.index(rest), otherBlock);
      }
      state = b.when(isSeen, state,
                     [&] { return attendTo(firstKey, rest, state); });
    }
    IndexExpr count = b.getBlockSize(block, ownBlock, queries);
    storeResults(ValueRange(state).drop_front(vectors), count);
    if (givesLogSumExp())
      storeLogSumExp(state, count);
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuAttentionAttr schedule) {
  if (isa<AttentionGradientOp>(b.kernel.dominant))
    return emitAttentionGradient(b, schedule);
  return FlashAttention(b, schedule).emit();
}
