//===- AttentionGradient.cpp - The gradients of attention on the CPU ------===//
//
// One kernel owns queries and another keys, and each computes the weights again
// from the saved log-sum-exp. That is seven products where a single kernel
// would do five, but no two tasks add to one result, so the sums have a fixed
// order and any number of threads have work.
//
//===----------------------------------------------------------------------===//

#include "BlockAttention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;

using Values = LoopBuilder::Values;

namespace {
class AttentionGradient : BlockAttention {
public:
  AttentionGradient(CpuEmitter &b, schedule::CpuAttentionAttr schedule);
  IndexExpr emit();

private:
  /// The first side has the queries and the keys. The second has the values and
  /// the gradient of the result.
  struct Side {
    Value own, other;
    int64_t features;
    /// The task's rows, their products with a block of others, and their sums.
    Memory transposed, products, sums;
  };

  std::pair<IndexExpr, IndexExpr> findOthers();
  /// The log-sum-exp and the offset of a query, or of a vector of them.
  Values readStatistics(const IndexExpr &query);
  void computeProducts(const Side &side, const IndexExpr &first,
                       const IndexExpr &count);
  void weigh(const IndexExpr &first, const IndexExpr &count,
             ArrayRef<Values> statistics);
  void addRows(const Side &side, const IndexExpr &first,
               const IndexExpr &count);
  void storeResult(unsigned number, const IndexExpr &count);

  AttentionGradientOp gradient;
  bool ofKeys;
  IndexExpr owned, others;
  SmallVector<Side, 2> sides;
};
} // namespace

AttentionGradient::AttentionGradient(CpuEmitter &b,
                                     schedule::CpuAttentionAttr schedule)
    : BlockAttention(b, schedule),
      gradient(cast<AttentionGradientOp>(b.kernel.dominant)),
      ofKeys(gradient.isOfKeys()), owned(ofKeys ? keys : queries),
      others(ofKeys ? queries : keys) {
  for (auto [own, other, features] : llvm::zip(
           gradient.getOwn(), gradient.getOthers(), std::array{depth, width}))
    sides.push_back({own, other, features, allocateRows(pad(features)),
                     allocateRows(otherBlock), allocateRows(pad(features))});
}

std::pair<IndexExpr, IndexExpr> AttentionGradient::findOthers() {
  if (!ofKeys)
    return loadRanges();
  std::pair<IndexExpr, IndexExpr> seeing{0, queries};
  if (op.getKeyRange())
    seeing =
        KeyRange::findQueries(b, batch, firstOwn, ownBlock).bind(b, queries);
  if (op.getCausal())
    seeing.first = IndexExpr::max(seeing.first, firstOwn);
  return seeing;
}

Values AttentionGradient::readStatistics(const IndexExpr &query) {
  Shape index = at(b.clamp(query, queries));
  return {b.read(gradient.getLogSumExp(), index),
          b.read(gradient.getOffset(), index)};
}

void AttentionGradient::computeProducts(const Side &side,
                                        const IndexExpr &first,
                                        const IndexExpr &count) {
  RowTiles tiles(count, tileRows);
  b.forEach(tiles.count, [&](const IndexExpr &tile) {
    tiles.withRows(b, tile, [&](const Shape &rows) {
      auto factor = [&](unsigned row, const IndexExpr &feature) {
        return b.read(side.other, at({first + rows[row], feature}));
      };
      storeTile(side.products, rows,
                multiply(factor, rows.size(), side.transposed, side.features));
    });
  });
}

/// Turns the products of each side into what its other rows are multiplied by.
void AttentionGradient::weigh(const IndexExpr &first, const IndexExpr &count,
                              ArrayRef<Values> statistics) {
  auto times = [&](Value lhs, Value rhs) {
    return rhs ? b.apply<arith::MulFOp>({lhs, rhs}) : lhs;
  };
  Value scale = b.constant(element, op.getScale().convertToDouble());
  b.forEach(count, [&](const IndexExpr &row) {
    for (unsigned vector : llvm::seq(vectors)) {
      IndexExpr own = firstOwn + slot(0, vector), place = slot(row, vector);
      IndexExpr query = ofKeys ? first + row : own,
                key = ofKeys ? own : first + row;
      Value inside = b.isBelow(own, owned);
      Value score = times(b.load(sides[0].products, place), scale);
      if (op.getMask())
        score = b.apply<arith::AddFOp>({score, readBias(query, key, inside)});
      Value visible =
          ofKeys ? isCausallyVisible(query, key) : seesKey(key, vector);
      if (ofKeys && op.getKeyRange())
        visible =
            b.both(visible, KeyRange::read(b, at(query)).contains(b, key));
      Values saved = ofKeys ? readStatistics(query) : statistics[vector];
      Value weight = decay(hide(score, visible), saved[0]);
      Value factor = op.getDropout()
                         ? readOfScores(op.getDropout(), query, key, inside)
                         : Value();
      Value slope = b.apply<arith::SubFOp>(
          {times(b.load(sides[1].products, place), factor), saved[1]});
      b.store(sides[0].products, place, times(times(weight, slope), scale));
      if (ofKeys)
        b.store(sides[1].products, place, times(weight, factor));
    }
  });
}

/// A block's sums start from zero, so that those of many rows do not drift.
void AttentionGradient::addRows(const Side &side, const IndexExpr &first,
                                const IndexExpr &count) {
  RowTiles tiles(side.features, tileRows);
  b.forEach(tiles.count, [&](const IndexExpr &tile) {
    tiles.withRows(b, tile, [&](const Shape &features) {
      auto factor = [&](unsigned row, const IndexExpr &step) {
        return b.read(side.other, at({first + step, features[row]}));
      };
      Values added = multiply(factor, features.size(), side.products, count);
      for (unsigned position : llvm::seq<unsigned>(added.size())) {
        Value before = b.load(
            side.sums, slot(features[position / vectors], position % vectors));
        added[position] = b.apply<arith::AddFOp>({before, added[position]});
      }
      storeTile(side.sums, features, added);
    });
  });
}

void AttentionGradient::storeResult(unsigned number, const IndexExpr &count) {
  int64_t features = sides[number].features;
  forEachColumn(sides[number].sums, features, count,
                [&](const IndexExpr &own, const CpuEmitter::Place &sums) {
                  IndexExpr row = b.bind(b.index(firstOwn + own), owned);
                  b.forEachVector(
                      features, limitWidth(lanes, features),
                      [&](const IndexExpr &feature) {
                        b.emitEpilogue(
                            at({row, feature}),
                            b.load(sums.memory, sums.offset + feature), number);
                      });
                });
}

IndexExpr AttentionGradient::emit() {
  Shape space(ArrayRef(getShape(op.getQuery())).drop_back(2));
  space.push_back(owned.ceilDiv(ownBlock));
  ArrayRef<Side> summed = ArrayRef(sides).take_front(gradient.getNumResults());
  return b.forEachTask(space, [&](Shape task) {
    IndexExpr block = task.pop_back_val(), blocks = others.ceilDiv(otherBlock);
    batch = task;
    firstOwn = block * ownBlock;
    auto [begin, end] = findOthers();
    for (const Side &side : sides)
      loadOwn(side.own, side.transposed);
    for (const Side &side : summed)
      clear(side.sums, side.features);
    SmallVector<Values> statistics;
    for (unsigned vector : llvm::seq(ofKeys ? 0 : vectors))
      statistics.push_back(readStatistics(firstOwn + slot(0, vector)));
    if (blocks != 0)
      b.loop(begin.floorDiv(otherBlock), end.ceilDiv(otherBlock), blocks, {},
             [&](const IndexExpr &number, ValueRange) {
               IndexExpr first = number * otherBlock;
               IndexExpr count = b.getBlockSize(number, otherBlock, others);
               for (const Side &side : sides)
                 computeProducts(side, first, count);
               weigh(first, count, statistics);
               for (const Side &side : summed)
                 addRows(side, first, count);
               return Values();
             });
    for (unsigned number : llvm::seq(gradient.getNumResults()))
      storeResult(number, b.getBlockSize(block, ownBlock, owned));
  });
}

IndexExpr graft::emitAttentionGradient(CpuEmitter &b,
                                       schedule::CpuAttentionAttr schedule) {
  return AttentionGradient(b, schedule).emit();
}
