//===- Attention.cpp - Attention in one pass on the CPU -------------------===//
//
// A task takes a block of queries, one to a vector lane, through the keys block
// by block with an online softmax. With queries in the lanes, keys and values
// are read where they lie, and the softmax needs no reduction across lanes.
//
//===----------------------------------------------------------------------===//

#include "CpuEmitter.h"
#include "Math/Polynomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
class AttentionEmitter {
public:
  AttentionEmitter(CpuEmitter &b, schedule::CpuAttentionAttr schedule);
  IndexExpr emit();

private:
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  /// Likewise in the keys or the values, whose heads may be fewer.
  Shape atShared(const IndexExpr &row, const IndexExpr &column) const;
  /// Where a vector of queries lies in a row of one of the buffers.
  IndexExpr slot(const IndexExpr &row, int64_t vector) {
    return row * queryBlock + b.getLane(lanes) + vector * lanes;
  }
  int64_t pad(int64_t features) const {
    return llvm::divideCeilSigned(features, int64_t{lanes}) * lanes;
  }
  Values filled(double value) {
    return Values(vectors, b.constant(element, value, lanes));
  }
  Value equals(Value value, double number) {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value,
                                 b.constant(element, number, lanes));
  }
  void loadQueries();
  Values multiply(function_ref<Value(unsigned row, const IndexExpr &step)> left,
                  const Memory &right, const IndexExpr &steps,
                  ValueRange inits);
  void storeTile(const Memory &buffer, const Shape &rows, ValueRange tile);
  void prefetchRow(Value tensor, const IndexExpr &key);
  Value keepHigher(Value score, Value peak);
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

  CpuEmitter &b;
  AttentionOp op;
  Type element;
  IndexExpr queries, keys;
  int64_t depth, width;
  unsigned lanes, vectors;
  int64_t queryBlock, keyBlock, tileRows;
  /// Each has a row for every feature or key, and a column for every query.
  Memory transposed, scores, sums, highest;
  /// One vector's queries, with a row for each.
  Memory staged;
  Shape batch, sharedBatch;
  IndexExpr firstQuery;
};
} // namespace

AttentionEmitter::AttentionEmitter(CpuEmitter &b,
                                   schedule::CpuAttentionAttr schedule)
    : b(b), op(cast<AttentionOp>(b.kernel.dominant)),
      element(getComputeType(op.getType().getElementType())),
      queries(getShape(op.getQuery()).end()[-2]),
      keys(getShape(op.getKey()).end()[-2]),
      depth(op.getQuery().getType().getShape().back()),
      width(op.getType().getShape().back()), lanes(schedule.getWidth()),
      vectors(schedule.getQueries() / lanes), queryBlock(schedule.getQueries()),
      keyBlock(schedule.getKeys()), tileRows(schedule.getRows()),
      transposed(b.allocate(element, pad(depth) * queryBlock)),
      scores(b.allocate(element, keyBlock * queryBlock)),
      sums(b.allocate(element, pad(width) * queryBlock)),
      highest(b.allocate(element, queryBlock)),
      staged(b.allocate(element, pad(std::max(depth, width)) * lanes)) {}

Shape AttentionEmitter::at(const IndexExpr &row,
                           const IndexExpr &column) const {
  Shape index = batch;
  index.append({row, column});
  return index;
}

Shape AttentionEmitter::atShared(const IndexExpr &row,
                                 const IndexExpr &column) const {
  Shape index = sharedBatch;
  index.append({row, column});
  return index;
}

void AttentionEmitter::loadQueries() {
  IndexExpr lane = b.getLane(lanes);
  b.forEach(vectors, [&](const IndexExpr &vector) {
    b.forEach(lanes, [&](const IndexExpr &query) {
      IndexExpr row = b.clamp(firstQuery + vector * lanes + query, queries);
      b.forEachVector(depth, lanes, [&](const IndexExpr &feature) {
        b.store(staged, query * pad(depth) + feature,
                b.read(op.getQuery(), at(row, feature)));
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

/// Multiplies a tile of keys or features by the rows of a buffer.
Values AttentionEmitter::multiply(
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

void AttentionEmitter::storeTile(const Memory &buffer, const Shape &rows,
                                 ValueRange tile) {
  for (unsigned position : llvm::seq<unsigned>(tile.size()))
    b.store(buffer, slot(rows[position / vectors], position % vectors),
            tile[position]);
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

/// A NaN need not win here: it spreads through the exponential.
Value AttentionEmitter::keepHigher(Value score, Value peak) {
  Value isHigher =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, score, peak);
  return b.apply<arith::SelectOp>({isHigher, score, peak});
}

/// Stores the scaled scores, and gives the greatest so far.
Values AttentionEmitter::computeScores(const IndexExpr &firstKey,
                                       const IndexExpr &count,
                                       ValueRange peaks) {
  bool isMasked = op.getMask() || op.getCausal();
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
Values AttentionEmitter::maskScores(const IndexExpr &firstKey,
                                    const IndexExpr &count, ValueRange peaks) {
  auto getBias = [&](const IndexExpr &key, int64_t vector) {
    IndexExpr query = firstQuery + slot(0, vector);
    Value inside = b.isBelow(query, queries);
    llvm::SaveAndRestore restore(b.mask,
                                 inside ? b.splat(inside, lanes) : inside);
    Value bias = b.read(op.getMask(), at(query, key));
    if (!getElementTypeOrSelf(bias).isInteger(1))
      return bias;
    return b.apply<arith::SelectOp>(
        {bias, b.constant(element, 0), b.constant(element, -kInfinity)});
  };
  auto isAfter = [&](const IndexExpr &key, int64_t vector) -> Value {
    Value ahead =
        b.index(firstKey + key - firstQuery - slot(0, vector), b.getI32Type());
    return arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, ahead,
                                 b.constant(b.getI32Type(), 0, lanes));
  };
  return b.loop(count, peaks, [&](const IndexExpr &key, ValueRange running) {
    Values next;
    for (int64_t vector : llvm::seq<int64_t>(vectors)) {
      Value score = b.load(scores, slot(key, vector));
      if (op.getMask())
        score =
            b.apply<arith::AddFOp>({score, getBias(firstKey + key, vector)});
      if (Value hidden = op.getCausal() ? isAfter(key, vector) : Value())
        score = b.apply<arith::SelectOp>(
            {hidden, b.constant(element, -kInfinity), score});
      b.store(scores, slot(key, vector), score);
      next.push_back(keepHigher(score, running[vector]));
    }
    return next;
  });
}

void AttentionEmitter::addValues(const IndexExpr &firstKey,
                                 const IndexExpr &count,
                                 ValueRange corrections) {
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
Values AttentionEmitter::attendTo(const IndexExpr &firstKey,
                                  const IndexExpr &count, ValueRange state) {
  Values peaks = computeScores(firstKey, count, state.take_front(vectors));

  Values shifts, corrections, totals;
  auto decay = [&](Value score, Value shift) {
    Value below = b.apply<arith::SubFOp>({score, shift});
    return element.isF32() ? approximateDecay(b, below)
                           : b.apply<math::ExpOp>(below);
  };
  for (unsigned vector : llvm::seq(vectors)) {
    shifts.push_back(
        b.apply<arith::SelectOp>({equals(peaks[vector], -kInfinity),
                                  b.constant(element, 0), peaks[vector]}));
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

void AttentionEmitter::storeResults(ValueRange totals, const IndexExpr &count) {
  for (auto [vector, total] : llvm::enumerate(totals)) {
    Value inverse = b.apply<arith::DivFOp>({b.constant(element, 1), total});
    b.store(scores, slot(0, static_cast<int64_t>(vector)),
            b.apply<arith::SelectOp>(
                {equals(total, 0), b.constant(element, 0), inverse}));
  }
  IndexExpr lane = b.getLane(lanes);
  b.forEach(count.ceilDiv(lanes), [&](const IndexExpr &vector) {
    b.forEach(pad(width) / lanes, [&](const IndexExpr &block) {
      b.copyTransposed({sums, (block * queryBlock + vector) * lanes + lane},
                       queryBlock, {staged, block * lanes + lane}, pad(width));
    });
    b.forEach(b.getBlockSize(vector, lanes, count), [&](const IndexExpr &own) {
      IndexExpr query = vector * lanes + own;
      IndexExpr row = b.bind(b.index(firstQuery + query), queries);
      Value inverse = b.load(scores, query);
      b.forEachVector(
          width, limitWidth(lanes, width), [&](const IndexExpr &feature) {
            Value result = b.apply<arith::MulFOp>(
                {b.load(staged, own * pad(width) + feature), inverse});
            if (Type stored = op.getType().getElementType(); stored != element)
              result = b.roundTo(result, stored);
            b.emitEpilogue(at(row, feature), result);
          });
    });
  });
}

void AttentionEmitter::storeLogSumExp(ValueRange state,
                                      const IndexExpr &count) {
  for (unsigned vector : llvm::seq(vectors))
    b.store(
        scores, slot(0, vector),
        b.apply<arith::AddFOp>(
            {state[vector], b.apply<math::LogOp>(state[vectors + vector])}));
  b.forEach(count, [&](const IndexExpr &query) {
    Shape index = batch;
    index.push_back(b.bind(b.index(firstQuery + query), queries));
    b.emitEpilogue(index, b.load(scores, query), /*source=*/1);
  });
}

IndexExpr AttentionEmitter::emit() {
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
    IndexExpr whole = keys.floorDiv(keyBlock), seen = whole;
    IndexExpr pastQueries = firstQuery + queryBlock;
    if (op.getCausal())
      seen =
          b.bind(b.index(IndexExpr::min(whole, pastQueries.ceilDiv(keyBlock))),
                 whole + 1);
    loadQueries();
    Values state = filled(-kInfinity);
    state.append(filled(0));
    if (whole != 0)
      state = b.loop(0, seen, whole, state,
                     [&](const IndexExpr &number, ValueRange running) {
                       return attendTo(number * keyBlock, keyBlock, running);
                     });
    if (IndexExpr rest = keys.mod(keyBlock); rest != 0) {
      IndexExpr firstKey = whole * keyBlock;
      Value isSeen =
          op.getCausal() ? b.isBelow(firstKey, pastQueries) : Value();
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
  return AttentionEmitter(b, schedule).emit();
}
