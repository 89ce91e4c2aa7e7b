//===- FlashAttention.cpp - Attention in one pass, for many queries -------===//
//
// A warp keeps 16 queries, and their scores and sums, in registers while tiles
// of keys and values pass through shared memory. If there are too few queries
// to fill the GPU, the warps of a block divide each tile of keys instead, and
// several blocks may divide the tiles.
//
//===----------------------------------------------------------------------===//

#include "OnlineSoftmax.h"
#include "WarpProduct.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kWarpQueries = kMmaShape.rows, kOwnQueries = 2;
/// The lanes that hold one query's scores.
static constexpr unsigned kGroup = 4;

namespace {
class FlashAttention {
public:
  FlashAttention(GpuEmitter &b, schedule::GpuFlashAttentionAttr schedule);
  void emit();

private:
  int64_t getSlots() const {
    return softmax.keys.ceilDiv(keyWarps * warpKeys) == 1 ? 1 : 2;
  }
  int64_t getPaddedDepth() const {
    return llvm::divideCeilSigned(softmax.depth, 16) * 16;
  }
  TileShape getQueryShape() const {
    return {queryWarps * kWarpQueries, getPaddedDepth(), true, true};
  }
  TileShape getKeyShape() const {
    return {keyWarps * warpKeys, getPaddedDepth(), true, true};
  }
  TileShape getValueShape() const {
    return {softmax.paddedWidth, keyWarps * warpKeys, false, false};
  }
  /// Turns products into weights, and rescales the state to their peaks.
  void weigh(Values &products, const IndexExpr &firstQuery,
             const IndexExpr &firstKey, Values &totals, Values &sums);
  /// Takes `count` tiles of keys after the first `skipped`, and finishes.
  void attend(const IndexExpr &firstQuery, const IndexExpr &skipped,
              const IndexExpr &count);

  GpuEmitter &b;
  OnlineSoftmax softmax;
  Arithmetic arithmetic;
  int64_t queryWarps, keyWarps, warpKeys, blocks;
  std::unique_ptr<WarpProduct> scoring, summing;
};
} // namespace

FlashAttention::FlashAttention(GpuEmitter &b,
                               schedule::GpuFlashAttentionAttr schedule)
    : b(b), softmax(b), arithmetic(b.kernel, schedule.getTensorCores()),
      queryWarps(schedule.getQueries() / kWarpQueries),
      keyWarps(schedule.getSplitK()), warpKeys(schedule.getKeys() / keyWarps),
      blocks(schedule.getParts()) {}

void FlashAttention::weigh(Values &products, const IndexExpr &firstQuery,
                           const IndexExpr &firstKey, Values &totals,
                           Values &sums) {
  int64_t keys = scoring->ownColumns, columns = summing->ownColumns;
  for (int64_t row : llvm::seq(kOwnQueries)) {
    auto scores = MutableArrayRef(products).slice(row * keys, keys);
    for (int64_t own : llvm::seq(keys))
      scores[own] =
          softmax.getScore(scores[own], firstQuery + scoring->getRow(row),
                           firstKey + scoring->getColumn(own));
    Value &peak = totals[2 * row], &total = totals[2 * row + 1];
    Value raised =
        softmax.getPeak({peak, softmax.getPeak(scores, 1, kGroup)}, 0, 0);
    Value decay = softmax.getWeight(std::exchange(peak, raised), raised);
    total = b.apply<arith::MulFOp>({total, decay});
    for (int64_t own : llvm::seq(keys)) {
      Value weight = softmax.getWeight(scores[own], raised);
      total = b.apply<arith::AddFOp>({total, weight});
      scores[own] = softmax.dropOut(weight, firstQuery + scoring->getRow(row),
                                    firstKey + scoring->getColumn(own));
    }
    for (Value &sum : MutableArrayRef(sums).slice(row * columns, columns))
      sum = b.apply<arith::MulFOp>({sum, decay});
  }
}

void FlashAttention::attend(const IndexExpr &firstQuery,
                            const IndexExpr &skipped, const IndexExpr &count) {
  AttentionOpInterface op = softmax.op;
  int64_t blockQueries = queryWarps * kWarpQueries;
  int64_t tileKeys = keyWarps * warpKeys;
  Shape warp = b.getPoint(b.thread.floorDiv(kWarpSize), {keyWarps, queryWarps});
  IndexExpr ownQueries = warp[1] * kWarpQueries, ownKeys = warp[0] * warpKeys;
  Tile queries(b, arithmetic, op.getQuery(), getQueryShape(), 1);
  Tile keys(b, arithmetic, op.getKey(), getKeyShape(), getSlots());
  Tile values(b, arithmetic, op.getValue(), getValueShape(), getSlots());
  scoring = WarpProduct::create(b, arithmetic, queries.shape, keys.shape,
                                kWarpQueries, warpKeys);
  summing = WarpProduct::create(b, arithmetic, queries.shape, values.shape,
                                kWarpQueries, softmax.paddedWidth);

  IndexExpr tiles = softmax.keys.ceilDiv(tileKeys);
  auto getFirstKey = [&](const IndexExpr &tile) {
    return (skipped == 0 ? tile : b.bind(b.index(skipped + tile), tiles)) *
           tileKeys;
  };
  // A peak and a total for each of the thread's queries, then the sums.
  Value zero = b.constant(softmax.element, 0);
  Value least = b.constant(softmax.element, -kInfinity);
  Values state{least, zero, least, zero};
  state.append(kOwnQueries * summing->ownColumns, zero);
  state = runPipeline(
      b, count, tiles, getSlots(), state,
      [&, isFirst = true](const IndexExpr &tile, const IndexExpr &slot,
                          Tile::Stores &stores) mutable {
        if (std::exchange(isFirst, false))
          queries.fill(0, softmax.batch, firstQuery, 0, stores);
        IndexExpr firstKey = getFirstKey(tile);
        keys.fill(slot, softmax.sharedBatch, firstKey, 0, stores);
        values.fill(slot, softmax.sharedBatch, 0, firstKey, stores);
      },
      [&](const IndexExpr &tile, const IndexExpr &slot, ValueRange before) {
        Values totals = before.take_front(2 * kOwnQueries);
        Values sums = before.drop_front(2 * kOwnQueries);
        Values weights(kOwnQueries * scoring->ownColumns, zero);
        scoring->multiply({queries, 0, ownQueries, 0}, {keys, slot, ownKeys, 0},
                          getPaddedDepth(), weights);
        weigh(weights, firstQuery + ownQueries, getFirstKey(tile) + ownKeys,
              totals, sums);
        summing->multiplyHeld(weights, {values, slot, 0, ownKeys}, sums);
        totals.append(sums);
        return totals;
      });

  b.releaseShared();
  Memory parts = b.allocateShared(softmax.element,
                                  keyWarps * blockQueries * softmax.getPitch());
  IndexExpr firstRow = warp[0] * blockQueries + ownQueries;
  summing->store(parts, firstRow * softmax.getPitch(), softmax.getPitch(),
                 ValueRange(state).drop_front(2 * kOwnQueries));
  for (int64_t row : llvm::seq(kOwnQueries)) {
    Value total = softmax.addAcross(state[2 * row + 1], 1, kGroup);
    b.when(b.isBelow(b.thread.mod(kGroup), 1), [&] {
      softmax.storeTotals(parts, firstRow + summing->getRow(row),
                          state[2 * row], total);
    });
  }
  softmax.finish(parts, keyWarps, blockQueries, firstQuery);
}

void FlashAttention::emit() {
  int64_t blockQueries = queryWarps * kWarpQueries;
  int64_t tileKeys = keyWarps * warpKeys;
  IndexExpr firstQuery =
      softmax.launch(softmax.queries.ceilDiv(blockQueries),
                     queryWarps * keyWarps * kWarpSize, blocks) *
      blockQueries;
  auto [begin, end] = softmax.findKeys(firstQuery, blockQueries);
  IndexExpr tiles = softmax.keys.ceilDiv(tileKeys),
            needed = end.ceilDiv(tileKeys);
  if (softmax.op.getCausal() && tiles.getConstant().value_or(2) > 1)
    needed =
        IndexExpr::min(needed, (firstQuery + blockQueries).ceilDiv(tileKeys));
  IndexExpr skipped = begin.floorDiv(tileKeys);
  if (skipped != 0)
    needed = b.bind(b.index(IndexExpr::max(needed - skipped, 0)), tiles + 1);
  softmax.share(needed, tiles,
                [&](const IndexExpr &first, const IndexExpr &count) {
                  attend(firstQuery, skipped + first, count);
                });
}

void graft::emit(GpuEmitter &b, schedule::GpuFlashAttentionAttr schedule) {
  if (isa<AttentionGradientOp>(b.kernel.dominant))
    return emitAttentionGradient(b, schedule);
  FlashAttention(b, schedule).emit();
}
