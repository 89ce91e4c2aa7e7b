//===- BlockAttention.cpp - Attention with a block of rows in the lanes ---===//

#include "BlockAttention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;

using Values = LoopBuilder::Values;

BlockAttention::BlockAttention(CpuEmitter &b,
                               schedule::CpuAttentionAttr schedule)
    : AttentionEmitter(b, schedule.getWidth()),
      vectors(schedule.getQueries() / lanes), ownBlock(schedule.getQueries()),
      otherBlock(schedule.getKeys()), tileRows(schedule.getRows()),
      staged(b.allocate(element, pad(std::max(depth, width)) * lanes)),
      ranges(b.allocate(b.getI32Type(), 2 * ownBlock)) {}

void BlockAttention::loadOwn(Value tensor, const Memory &buffer) {
  int64_t features = cast<ShapedType>(tensor.getType()).getShape().back();
  IndexExpr lane = b.getLane(lanes), rows = getShape(tensor).end()[-2];
  b.forEach(vectors, [&](const IndexExpr &vector) {
    b.forEach(lanes, [&](const IndexExpr &own) {
      IndexExpr row = b.clamp(firstOwn + vector * lanes + own, rows);
      b.forEachVector(features, lanes, [&](const IndexExpr &feature) {
        b.store(staged, own * pad(features) + feature,
                b.read(tensor, at({row, feature})));
      });
    });
    b.forEach(pad(features) / lanes, [&](const IndexExpr &block) {
      b.copyTransposed({staged, block * lanes + lane}, pad(features),
                       {buffer, (block * ownBlock + vector) * lanes + lane},
                       ownBlock);
    });
  });
}

void BlockAttention::clear(const Memory &buffer, int64_t rows) {
  b.forEach(rows * vectors, [&](const IndexExpr &vector) {
    b.store(buffer, vector * lanes + b.getLane(lanes), b.constant(element, 0));
  });
}

std::pair<IndexExpr, IndexExpr> BlockAttention::loadRanges() {
  std::pair<IndexExpr, IndexExpr> seen{0, keys};
  if (op.getKeyRange()) {
    KeyRange none = KeyRange::getEmpty(b);
    Values all = b.loop(ownBlock, {none.begin, none.end},
                        [&](const IndexExpr &query, ValueRange before) {
                          auto own = KeyRange::read(
                              b, at(b.clamp(firstOwn + query, queries)));
                          b.store(ranges, query, own.begin);
                          b.store(ranges, query + ownBlock, own.end);
                          KeyRange joined = own.join(b, {before[0], before[1]});
                          return Values{joined.begin, joined.end};
                        });
    seen = KeyRange{all[0], all[1]}.bind(b);
  }
  if (op.getCausal())
    seen.second = IndexExpr::min(seen.second, firstOwn + ownBlock);
  return seen;
}

Value BlockAttention::isCausallyVisible(const IndexExpr &query,
                                        const IndexExpr &key) {
  if (!op.getCausal())
    return {};
  return arith::CmpIOp::create(b, arith::CmpIPredicate::sle,
                               b.index(key - query, b.getI32Type()),
                               b.constant(b.getI32Type(), 0, lanes));
}

Value BlockAttention::seesKey(const IndexExpr &key, int64_t vector) {
  Value visible;
  if (op.getKeyRange())
    visible = KeyRange{b.load(ranges, slot(0, vector)),
                       b.load(ranges, slot(1, vector))}
                  .contains(b, key);
  return b.both(visible, isCausallyVisible(firstOwn + slot(0, vector), key));
}

Values BlockAttention::multiply(Factor left, size_t rows, const Memory &right,
                                const IndexExpr &steps) {
  int64_t unroll = steps.isMultipleOf(4) ? 4 : 1;
  Values zeros(rows * vectors, b.constant(element, 0, lanes));
  return b.loop(steps.floorDiv(unroll), zeros,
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

void BlockAttention::storeTile(const Memory &buffer, const Shape &rows,
                               ValueRange tile) {
  for (unsigned position : llvm::seq<unsigned>(tile.size()))
    b.store(buffer, slot(rows[position / vectors], position % vectors),
            tile[position]);
}

void BlockAttention::forEachColumn(
    const Memory &buffer, int64_t rows, const IndexExpr &count,
    function_ref<void(const IndexExpr &, const CpuEmitter::Place &)> body) {
  IndexExpr lane = b.getLane(lanes);
  b.forEach(count.ceilDiv(lanes), [&](const IndexExpr &vector) {
    b.forEach(pad(rows) / lanes, [&](const IndexExpr &block) {
      b.copyTransposed({buffer, (block * ownBlock + vector) * lanes + lane},
                       ownBlock, {staged, block * lanes + lane}, pad(rows));
    });
    b.forEach(b.getBlockSize(vector, lanes, count), [&](const IndexExpr &own) {
      body(vector * lanes + own, {staged, own * pad(rows)});
    });
  });
}
