//===- Attention.cpp - Attention in one pass on the CPU -------------------===//
//
// A task takes a block of queries, one to a vector lane, through the keys block
// by block with an online softmax. With queries in the lanes, keys and values
// are read where they lie, and the softmax needs no reduction across lanes.
//
//===----------------------------------------------------------------------===//

#include "AttentionEmitter.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class FlashAttention : AttentionEmitter {
public:
  FlashAttention(CpuEmitter &b, schedule::CpuAttentionAttr schedule);
  IndexExpr emit();

private:
  /// Where a vector of queries lies in a row of one of the buffers.
  IndexExpr slot(const IndexExpr &row, int64_t vector) {
    return row * queryBlock + b.getLane(lanes) + vector * lanes;
  }
  Values filled(double value) {
    return Values(vectors, b.constant(element, value, lanes));
  }
  void loadQueries();
  std::pair<IndexExpr, IndexExpr> loadRanges();
  Values multiply(function_ref<Value(unsigned row, const IndexExpr &step)> left,
                  const Memory &right, const IndexExpr &steps,
                  ValueRange inits);
  void storeTile(const Memory &buffer, const Shape &rows, ValueRange tile);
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

  unsigned vectors;
  int64_t queryBlock, keyBlock, tileRows;
  /// Each has a row for every feature or key, and a column for every query.
  Memory transposed, scores, sums, highest;
  /// One vector's queries, with a row for each.
  Memory staged;
  /// A row for the start of each query's key range, and one for its end.
  Memory ranges;
  IndexExpr firstQuery;
};
} // namespace

FlashAttention::FlashAttention(CpuEmitter &b,
                               schedule::CpuAttentionAttr schedule)
    : AttentionEmitter(b, schedule.getWidth()),
      vectors(schedule.getQueries() / lanes), queryBlock(schedule.getQueries()),
      keyBlock(schedule.getKeys()), tileRows(schedule.getRows()),
      transposed(b.allocate(element, pad(depth) * queryBlock)),
      scores(b.allocate(element, keyBlock * queryBlock)),
      sums(b.allocate(element, pad(width) * queryBlock)),
      highest(b.allocate(element, queryBlock)),
      staged(b.allocate(element, pad(std::max(depth, width)) * lanes)),
      ranges(b.allocate(b.getI32Type(), 2 * queryBlock)) {}

void FlashAttention::loadQueries() {
  IndexExpr lane = b.getLane(lanes);
  b.forEach(vectors, [&](const IndexExpr &vector) {
    b.forEach(lanes, [&](const IndexExpr &query) {
      IndexExpr row = b.clamp(firstQuery + vector * lanes + query, queries);
      b.forEachVector(depth, lanes, [&](const IndexExpr &feature) {
        b.store(staged, query * pad(depth) + feature,
                b.read(op.getQuery(), at({row, feature})));
      });
    });
    b.forEach(pad(depth) / lanes, [&](const IndexExpr &block) {
      b.copyTransposed(
          {staged, block * lanes + lane}, pad(depth),
          {transposed, (block * queryBlock + vector) * lanes + lane},
          queryBlock);
    });
  });
  b.forEach(width * vectors, [&](const IndexExpr &vector) {
    b.store(sums, vector * lanes + b.getLane(lanes), b.constant(element, 0));
  });
}

/// Gives the keys that any query of the block may see.
std::pair<IndexExpr, IndexExpr> FlashAttention::loadRanges() {
  if (!op.getKeyRange())
    return {0, keys};
  KeyRange none = KeyRange::getEmpty(b);
  Values all = b.loop(queryBlock, {none.begin, none.end},
                      [&](const IndexExpr &query, ValueRange before) {
                        auto own = KeyRange::read(
                            b, at(b.clamp(firstQuery + query, queries)));
                        b.store(ranges, query, own.begin);
                        b.store(ranges, query + queryBlock, own.end);
                        KeyRange joined = own.join(b, {before[0], before[1]});
                        return Values{joined.begin, joined.end};
                      });
  return KeyRange{all[0], all[1]}.bind(b);
}

/// Multiplies a tile of keys or features by the rows of a buffer.
Values FlashAttention::multiply(
    function_ref<Value(unsigned row, const IndexExpr &step)> left,
    const Memory &right, const IndexExpr &steps, ValueRange inits) {
  int64_t unroll = steps.isMultipleOf(4) ? 4 : 1;
  return b.loop(steps.floorDiv(unroll), inits,
                [&](const IndexExpr &group, ValueRange running) {
                  Values next = running;
                  for (int64_t offset : llvm::seq(unroll)) {
                    IndexExpr step = group * unroll + offset;
                    Values factors;
                    for (unsigned vector : llvm::seq(vectors))
                      factors.push_back(b.load(right, slot(step, vector)));
                    next = b.addProducts(
                        [&](unsigned row) { return left(row, step); }, factors,
                        next);
                  }
                  return next;
                });
}

void FlashAttention::storeTile(const Memory &buffer, const Shape &rows,
                               ValueRange tile) {
  for (unsigned position : llvm::seq<unsigned>(tile.size()))
    b.store(buffer, slot(rows[position / vectors], position % vectors),
            tile[position]);
}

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
      Values zeros(rows.size() * vectors, b.constant(element, 0, lanes));
      Values products = multiply(key, transposed, depth, zeros);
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
  auto isVisible = [&](const IndexExpr &key, int64_t vector) {
    IndexExpr query = firstQuery + slot(0, vector);
    Value visible;
    if (op.getKeyRange())
      visible = KeyRange{b.load(ranges, slot(0, vector)),
                         b.load(ranges, slot(1, vector))}
                    .contains(b, key);
    if (!op.getCausal())
      return visible;
    return b.both(visible,
                  arith::CmpIOp::create(b, arith::CmpIPredicate::sle,
                                        b.index(key - query, b.getI32Type()),
                                        b.constant(b.getI32Type(), 0, lanes)));
  };
  return b.loop(count, peaks, [&](const IndexExpr &key, ValueRange running) {
    Values next;
    for (int64_t vector : llvm::seq<int64_t>(vectors)) {
      Value score = b.load(scores, slot(key, vector));
      IndexExpr query = firstQuery + slot(0, vector);
      if (op.getMask())
        score = b.apply<arith::AddFOp>(
            {score,
             readBias(query, firstKey + key, b.isBelow(query, queries))});
      score = hide(score, isVisible(firstKey + key, vector));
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
      Values zeros(features.size() * vectors, b.constant(element, 0, lanes));
      Values added = multiply(value, scores, count, zeros);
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
    prefetchRow(op.getKey(), firstKey + key + keyBlock);
    Values next;
    for (unsigned vector : llvm::seq(vectors)) {
      Value weight = decay(b.load(scores, slot(key, vector)), shifts[vector]);
      b.store(scores, slot(key, vector), weight);
      next.push_back(b.apply<arith::AddFOp>({running[vector], weight}));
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
  IndexExpr lane = b.getLane(lanes);
  b.forEach(count.ceilDiv(lanes), [&](const IndexExpr &vector) {
    b.forEach(pad(width) / lanes, [&](const IndexExpr &block) {
      b.copyTransposed({sums, (block * queryBlock + vector) * lanes + lane},
                       queryBlock, {staged, block * lanes + lane}, pad(width));
    });
    b.forEach(b.getBlockSize(vector, lanes, count), [&](const IndexExpr &own) {
      IndexExpr query = vector * lanes + own;
      emitRow(b.bind(b.index(firstQuery + query), queries),
              {staged, own * pad(width)}, b.load(scores, query));
    });
  });
}

void FlashAttention::storeLogSumExp(ValueRange state, const IndexExpr &count) {
  for (unsigned vector : llvm::seq(vectors))
    b.store(
        scores, slot(0, vector),
        b.apply<arith::AddFOp>(
            {state[vector], b.apply<math::LogOp>(state[vectors + vector])}));
  b.forEach(count, [&](const IndexExpr &query) {
    b.emitEpilogue(at(b.bind(b.index(firstQuery + query), queries)),
                   b.load(scores, query), /*source=*/1);
  });
}

IndexExpr FlashAttention::emit() {
  Shape space = getShape(op.getQuery());
  space.pop_back_n(2);
  space.push_back(queries.ceilDiv(queryBlock));
  return b.forEachTask(space, [&](Shape task) {
    IndexExpr block = task.pop_back_val();
    firstQuery = block * queryBlock;
    sharedBatch = batch = task;
    if (int64_t group = op.getGroupSize(); group > 1)
      sharedBatch.back() = b.bind(b.index(batch.back().floorDiv(group)),
                                  getShape(op.getKey()).end()[-3]);
    auto [begin, end] = loadRanges();
    if (op.getCausal())
      end = IndexExpr::min(end, firstQuery + queryBlock);
    IndexExpr whole = keys.floorDiv(keyBlock), seen = whole;
    if (end != keys)
      seen = b.bind(b.index(IndexExpr::min(whole, end.ceilDiv(keyBlock))),
                    whole + 1);
    loadQueries();
    Values state = filled(-kInfinity);
    state.append(filled(0));
    if (whole != 0)
      state = b.loop(begin.floorDiv(keyBlock), seen, whole, state,
                     [&](const IndexExpr &number, ValueRange running) {
                       return attendTo(number * keyBlock, keyBlock, running);
                     });
    if (IndexExpr rest = keys.mod(keyBlock); rest != 0) {
      IndexExpr firstKey = whole * keyBlock;
      Value isSeen = end == keys ? Value() : b.isBelow(firstKey, end);
      if (!rest.getConstant()) {
        firstKey = b.bind(b.index(whole), whole + 1) * keyBlock;
        rest = b.bind(b.index(rest), keyBlock);
      }
      state = b.when(isSeen, state,
                     [&] { return attendTo(firstKey, rest, state); });
    }
    IndexExpr count = b.getBlockSize(block, queryBlock, queries);
    storeResults(ValueRange(state).drop_front(vectors), count);
    if (op.getLogSumExp())
      storeLogSumExp(state, count);
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuAttentionAttr schedule) {
  return FlashAttention(b, schedule).emit();
}
