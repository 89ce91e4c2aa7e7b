//===- AttentionGradient.cpp - The gradients of attention on a GPU --------===//
//
// A warp owns 16 queries or 16 keys, and keeps their sums in registers while
// tiles of the others pass through shared memory. The weights are computed
// again from the saved log-sum-exp. No two warps add to one result, so there is
// no atomic operation.
//
//===----------------------------------------------------------------------===//

#include "OnlineSoftmax.h"
#include "WarpProduct.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;

using Values = LoopBuilder::Values;

static constexpr int64_t kWarpRows = kMmaShape.rows;

namespace {
class AttentionGradient {
public:
  AttentionGradient(GpuEmitter &b, schedule::GpuFlashAttentionAttr schedule)
      : b(b), softmax(b), op(cast<AttentionGradientOp>(b.kernel.dominant)),
        arithmetic(b.kernel, schedule.getTensorCores()),
        ownBlock(schedule.getQueries()), otherBlock(schedule.getKeys()),
        owned(getShape(op.getOwn()[0]).end()[-2]),
        others(getShape(op.getOthers()[0]).end()[-2]) {}
  void emit();

private:
  /// The first side has the queries and the keys. The second has the values and
  /// the gradient of the result.
  struct Side {
    int64_t features, padded;
    Tile own, other;
    std::unique_ptr<WarpProduct> summing;
  };

  void addSide(Value own, Value other, int64_t slots);
  std::pair<IndexExpr, IndexExpr> findOthers();
  void weigh(const IndexExpr &firstOther, MutableArrayRef<Values> products);
  Values addTile(const IndexExpr &firstOther, const IndexExpr &slot,
                 ValueRange sums);
  void storeResults(ValueRange sums);

  GpuEmitter &b;
  OnlineSoftmax softmax;
  AttentionGradientOp op;
  Arithmetic arithmetic;
  int64_t ownBlock, otherBlock;
  IndexExpr owned, others;
  /// The block's first row, and the warp's first among those.
  IndexExpr firstOwn, warpRow;
  std::vector<Side> sides;
  std::unique_ptr<WarpProduct> scoring;
};
} // namespace

void AttentionGradient::addSide(Value own, Value other, int64_t slots) {
  int64_t features = cast<ShapedType>(own.getType()).getShape().back();
  int64_t padded = llvm::divideCeilSigned(features, kWarpRows) * kWarpRows;
  Tile kept(b, arithmetic, own, {ownBlock, padded, true, true}, 1);
  Tile passing(b, arithmetic, other, {otherBlock, padded, true, true}, slots);
  sides.push_back(
      {features, padded, kept, passing,
       WarpProduct::create(b, arithmetic, kept.shape, passing.transpose().shape,
                           kWarpRows, padded)});
}

std::pair<IndexExpr, IndexExpr> AttentionGradient::findOthers() {
  auto [begin, end] = op.isOfKeys() ? softmax.findQueries(firstOwn, ownBlock)
                                    : softmax.findKeys(firstOwn, ownBlock);
  if (!op.getCausal())
    return {begin, end};
  return op.isOfKeys()
             ? std::pair(IndexExpr::max(begin, firstOwn), end)
             : std::pair(begin, IndexExpr::min(end, firstOwn + ownBlock));
}

/// Turns the products of each side into what its other rows are multiplied by.
void AttentionGradient::weigh(const IndexExpr &firstOther,
                              MutableArrayRef<Values> products) {
  Value scale = b.constant(softmax.element, op.getScale().convertToDouble());
  for (int64_t place : llvm::seq(scoring->ownRows * scoring->ownColumns)) {
    IndexExpr query =
        firstOwn + warpRow + scoring->getRow(place / scoring->ownColumns);
    IndexExpr key =
        firstOther + scoring->getColumn(place % scoring->ownColumns);
    if (op.isOfKeys())
      std::swap(query, key);
    Shape index = softmax.batch;
    index.push_back(b.clamp(query, softmax.queries));
    Value weight =
        softmax.getWeight(softmax.getScore(products[0][place], query, key),
                          b.read(op.getLogSumExp(), index));
    weight = b.select(b.isBelow(query, softmax.queries), weight,
                      b.constant(softmax.element, 0));
    Value slope =
        b.apply<arith::SubFOp>({softmax.dropOut(products[1][place], query, key),
                                b.read(op.getOffset(), index)});
    products[0][place] = b.apply<arith::MulFOp>(
        {b.apply<arith::MulFOp>({weight, slope}), scale});
    if (op.isOfKeys())
      products[1][place] = softmax.dropOut(weight, query, key);
  }
}

Values AttentionGradient::addTile(const IndexExpr &firstOther,
                                  const IndexExpr &slot, ValueRange sums) {
  SmallVector<Values> products(sides.size(),
                               Values(scoring->ownRows * scoring->ownColumns,
                                      b.constant(softmax.element, 0)));
  for (auto [side, own] : llvm::zip(sides, products))
    scoring->multiply({side.own, 0, warpRow, 0}, {side.other, slot, 0, 0},
                      side.padded, own);
  weigh(firstOther, products);
  Values next;
  for (unsigned number : llvm::seq(op.getNumResults())) {
    const WarpProduct &summing = *sides[number].summing;
    Values own = sums.slice(next.size(), summing.ownRows * summing.ownColumns);
    summing.multiplyHeld(products[number],
                         {sides[number].other.transpose(), slot, 0, 0}, own);
    next.append(own);
  }
  return next;
}

/// They pass through shared memory, so that threads store whole vectors.
void AttentionGradient::storeResults(ValueRange sums) {
  for (unsigned number : llvm::seq(op.getNumResults())) {
    const Side &side = sides[number];
    int64_t pitch = side.padded + 8,
            count = side.summing->ownRows * side.summing->ownColumns;
    b.releaseShared();
    Memory rows = b.allocateShared(softmax.element, ownBlock * pitch);
    side.summing->store(rows, warpRow * pitch, pitch, sums.take_front(count));
    sums = sums.drop_front(count);
    b.barrier();
    unsigned lanes = getVectorWidth(softmax.element, side.features);
    b.forEachPoint({ownBlock, side.features / lanes}, [&](const Shape &point) {
      IndexExpr row = firstOwn + point[0],
                column = point[1] * lanes + b.getLane(lanes);
      b.when(b.isBelow(row, owned), [&] {
        b.emitEpilogue(softmax.at(b.bind(b.index(row), owned), column),
                       b.load(rows, point[0] * pitch + column), number);
      });
    });
  }
}

void AttentionGradient::emit() {
  firstOwn = softmax.launch(owned.ceilDiv(ownBlock),
                            ownBlock / kWarpRows * kWarpSize, /*parts=*/1) *
             ownBlock;
  warpRow =
      b.getPoint(b.thread.floorDiv(kWarpSize), {ownBlock / kWarpRows})[0] *
      kWarpRows;
  IndexExpr tiles = others.ceilDiv(otherBlock);
  int64_t slots = tiles == 1 ? 1 : 2;
  for (auto [own, other] : llvm::zip(op.getOwn(), op.getOthers()))
    addSide(own, other, slots);
  scoring = WarpProduct::create(b, arithmetic, sides[0].own.shape,
                                sides[0].other.shape, kWarpRows, otherBlock);

  auto [begin, end] = findOthers();
  IndexExpr skipped = begin.floorDiv(otherBlock),
            count = end.ceilDiv(otherBlock) - skipped;
  if (count != tiles)
    count = b.bind(b.index(IndexExpr::max(count, 0)), tiles + 1);
  auto getFirst = [&](const IndexExpr &tile) {
    return b.bind(b.index(skipped + tile), tiles) * otherBlock;
  };
  Values sums;
  for (const Side &side : ArrayRef(sides).take_front(op.getNumResults()))
    sums.append(side.summing->ownRows * side.summing->ownColumns,
                b.constant(softmax.element, 0));
  storeResults(runPipeline(
      b, count, tiles, slots, sums,
      [&, isFirst = true](const IndexExpr &tile, const IndexExpr &slot,
                          Tile::Stores &stores) mutable {
        for (const Side &side : sides) {
          if (isFirst)
            side.own.fill(0, softmax.batch, firstOwn, 0, stores);
          side.other.fill(slot, softmax.batch, getFirst(tile), 0, stores);
        }
        isFirst = false;
      },
      [&](const IndexExpr &tile, const IndexExpr &slot, ValueRange before) {
        return addTile(getFirst(tile), slot, before);
      }));
}

void graft::emitAttentionGradient(GpuEmitter &b,
                                  schedule::GpuFlashAttentionAttr schedule) {
  AttentionGradient(b, schedule).emit();
}
