//===- Attention.cpp - Attention in one pass on the CPU -------------------===//
//
// A task takes a block of queries, one to a vector lane, through the keys block
// by block with an online softmax. With queries in the lanes, keys and values
// are read where they lie, and the softmax needs no reduction across lanes.
//
//===----------------------------------------------------------------------===//

#include "CpuEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kKeyBlock = 64;
/// Head sizes are nearly always multiples of this, unlike a product's tile.
static constexpr unsigned kRows = 4;
static constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
class AttentionEmitter {
public:
  explicit AttentionEmitter(CpuEmitter &b);
  IndexExpr emit();

private:
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  /// Likewise in the keys or the values, whose heads may be fewer.
  Shape atShared(const IndexExpr &row, const IndexExpr &column) const;
  /// Where a vector of queries lies in a row of one of the buffers.
  IndexExpr slot(const IndexExpr &row, int64_t vector) {
    return row * queryBlock + b.getLane(lanes) + vector * lanes;
  }
  Values filled(double value) {
    return Values(vectors, b.constant(element, value, lanes));
  }
  Value equals(Value value, double number) {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value,
                                 b.constant(element, number, lanes));
  }
  void loadQueries();
  void computeScores(const IndexExpr &firstKey, const IndexExpr &count);
  Values maskScores(const IndexExpr &firstKey, const IndexExpr &count,
                    ValueRange peaks);
  void addValues(const IndexExpr &firstKey, const IndexExpr &count,
                 ValueRange corrections);
  Values attendTo(const IndexExpr &block, ValueRange state);
  void storeResults(ValueRange totals, const IndexExpr &count);

  CpuEmitter &b;
  AttentionOp op;
  Type element;
  IndexExpr queries, keys;
  int64_t depth, width;
  unsigned lanes, vectors;
  int64_t queryBlock;
  /// Each has a row for every feature or key, and a column for every query.
  Memory transposed, scores, sums;
  Shape batch, sharedBatch;
  IndexExpr firstQuery;
};
} // namespace

AttentionEmitter::AttentionEmitter(CpuEmitter &b)
    : b(b), op(cast<AttentionOp>(b.kernel.dominant)),
      element(getComputeType(op.getType().getElementType())),
      queries(getShape(op.getQuery()).end()[-2]),
      keys(getShape(op.getKey()).end()[-2]),
      depth(op.getQuery().getType().getShape().back()),
      width(op.getType().getShape().back()),
      lanes(b.processor.getLanes(element)),
      vectors(b.processor.getTileVectors(element, queries)),
      queryBlock(int64_t{vectors} * lanes),
      transposed(b.allocate(element, depth * queryBlock)),
      scores(b.allocate(element, kKeyBlock * queryBlock)),
      sums(b.allocate(element, (width + kRows) * queryBlock)) {}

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
  b.forEach(queryBlock, [&](const IndexExpr &query) {
    IndexExpr row = b.clamp(firstQuery + query, queries);
    unsigned unroll = depth % kRows ? 1 : kRows;
    b.forEach(depth / unroll, [&](const IndexExpr &group) {
      for (unsigned step : llvm::seq(unroll)) {
        IndexExpr feature = group * unroll + step;
        b.store(transposed, feature * queryBlock + query,
                b.read(op.getQuery(), at(row, feature)));
      }
    });
  });
  b.forEach((width + kRows) * vectors, [&](const IndexExpr &vector) {
    b.store(sums, vector * lanes + b.getLane(lanes), b.constant(element, 0));
  });
}

void AttentionEmitter::computeScores(const IndexExpr &firstKey,
                                     const IndexExpr &count) {
  b.forEach(count.ceilDiv(kRows), [&](const IndexExpr &tile) {
    Shape rows;
    for (unsigned row : llvm::seq(kRows))
      rows.push_back(b.clamp(firstKey + tile * kRows + row, keys));
    auto key = [&](unsigned row, const IndexExpr &feature) {
      return b.read(op.getKey(), atShared(rows[row], feature));
    };
    auto query = [&](unsigned vector, const IndexExpr &feature) {
      return b.load(transposed, slot(feature, vector));
    };
    Values products(size_t{kRows} * vectors, b.constant(element, 0, lanes));
    products = b.multiply({kRows, vectors, key, query}, depth, products);
    for (auto [position, product] : llvm::enumerate(products))
      b.store(scores, slot(tile * kRows, static_cast<int64_t>(position)),
              product);
  });
}

/// Scales and masks the scores in place, and gives the greatest so far.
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
  Value scale = b.constant(element, op.getScale().convertToDouble());
  return b.loop(count, peaks, [&](const IndexExpr &key, ValueRange running) {
    Values next;
    for (int64_t vector : llvm::seq<int64_t>(vectors)) {
      Value score =
          b.apply<arith::MulFOp>({b.load(scores, slot(key, vector)), scale});
      if (op.getMask())
        score =
            b.apply<arith::AddFOp>({score, getBias(firstKey + key, vector)});
      if (Value hidden = op.getCausal() ? isAfter(key, vector) : Value())
        score = b.apply<arith::SelectOp>(
            {hidden, b.constant(element, -kInfinity), score});
      b.store(scores, slot(key, vector), score);
      // A NaN need not win here: it spreads through the exponential.
      Value higher = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, score,
                                           running[vector]);
      next.push_back(
          b.apply<arith::SelectOp>({higher, score, running[vector]}));
    }
    return next;
  });
}

void AttentionEmitter::addValues(const IndexExpr &firstKey,
                                 const IndexExpr &count,
                                 ValueRange corrections) {
  b.forEach(IndexExpr(width).ceilDiv(kRows), [&](const IndexExpr &tile) {
    Shape features;
    Values running;
    for (unsigned row : llvm::seq(kRows)) {
      features.push_back(b.clamp(tile * kRows + row, width));
      for (unsigned vector : llvm::seq(vectors))
        running.push_back(b.apply<arith::MulFOp>(
            {b.load(sums, slot(tile * kRows + row, vector)),
             corrections[vector]}));
    }
    auto value = [&](unsigned row, const IndexExpr &key) {
      return b.read(op.getValue(), atShared(firstKey + key, features[row]));
    };
    auto weight = [&](unsigned vector, const IndexExpr &key) {
      return b.load(scores, slot(key, vector));
    };
    running = b.multiply({kRows, vectors, value, weight}, count, running);
    for (auto [position, sum] : llvm::enumerate(running))
      b.store(sums, slot(tile * kRows, static_cast<int64_t>(position)), sum);
  });
}

/// The state is the greatest score of each query, then the sum of its weights.
Values AttentionEmitter::attendTo(const IndexExpr &block, ValueRange state) {
  IndexExpr firstKey = block * kKeyBlock;
  IndexExpr count = b.getBlockSize(block, kKeyBlock, keys);
  computeScores(firstKey, count);
  Values peaks = maskScores(firstKey, count, state.take_front(vectors));

  Values shifts, corrections, totals;
  auto decay = [&](Value score, Value shift) {
    return b.apply<math::ExpOp>(b.apply<arith::SubFOp>({score, shift}));
  };
  for (unsigned vector : llvm::seq(vectors)) {
    shifts.push_back(
        b.apply<arith::SelectOp>({equals(peaks[vector], -kInfinity),
                                  b.constant(element, 0), peaks[vector]}));
    corrections.push_back(decay(state[vector], shifts.back()));
    totals.push_back(
        b.apply<arith::MulFOp>({state[vectors + vector], corrections.back()}));
  }
  totals = b.loop(count, totals, [&](const IndexExpr &key, ValueRange running) {
    Values next;
    for (unsigned vector : llvm::seq(vectors)) {
      Value weight = decay(b.load(scores, slot(key, vector)), shifts[vector]);
      b.store(scores, slot(key, vector), weight);
      next.push_back(b.apply<arith::AddFOp>({running[vector], weight}));
    }
    return next;
  });
  addValues(firstKey, count, corrections);
  peaks.append(totals);
  return peaks;
}

void AttentionEmitter::storeResults(ValueRange totals, const IndexExpr &count) {
  for (auto [vector, total] : llvm::enumerate(totals)) {
    Value inverse = b.apply<arith::DivFOp>({b.constant(element, 1), total});
    b.store(scores, slot(0, static_cast<int64_t>(vector)),
            b.apply<arith::SelectOp>(
                {equals(total, 0), b.constant(element, 0), inverse}));
  }
  unsigned span = std::min<unsigned>(lanes, llvm::bit_ceil<uint64_t>(width));
  b.forEach(count, [&](const IndexExpr &query) {
    IndexExpr row = b.bind(b.index(firstQuery + query), queries);
    Value inverse = b.load(scores, query);
    b.forEachVector(width, span, [&](const IndexExpr &feature) {
      Value result = b.apply<arith::MulFOp>(
          {b.load(sums, feature * queryBlock + query), inverse});
      if (Type stored = op.getType().getElementType(); stored != element)
        result = b.roundTo(result, stored);
      b.emitEpilogue(at(row, feature), result);
    });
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
    IndexExpr blocks = keys.ceilDiv(kKeyBlock), seen = blocks;
    if (op.getCausal())
      seen = b.bind(b.index(IndexExpr::min(
                        blocks, (firstQuery + queryBlock).ceilDiv(kKeyBlock))),
                    blocks + 1);
    loadQueries();
    Values state = filled(-kInfinity);
    state.append(filled(0));
    state = b.loop(0, seen, blocks, state,
                   [&](const IndexExpr &keyBlock, ValueRange running) {
                     return attendTo(keyBlock, running);
                   });
    storeResults(ValueRange(state).drop_front(vectors),
                 b.getBlockSize(block, queryBlock, queries));
  });
}

IndexExpr graft::emitCpuAttention(CpuEmitter &b) {
  return AttentionEmitter(b).emit();
}
