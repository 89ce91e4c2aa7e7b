//===- DecodeAttention.cpp - Attention for few queries on the CPU ---------===//
//
// A task takes the queries of all heads that share their keys, so each key and
// value comes from memory once. Vectors run along the head. The products with a
// block of keys are then added up so that each lane holds one key's score.
//
//===----------------------------------------------------------------------===//

#include "AttentionEmitter.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class DecodeAttention : AttentionEmitter {
public:
  DecodeAttention(CpuEmitter &b, schedule::CpuDecodeAttentionAttr schedule);
  IndexExpr emit();

private:
  /// Runs `body` with each row of the task and its query, in that row's
  /// `batch`.
  Values forEachRow(
      ValueRange inits,
      function_ref<Values(const IndexExpr &, const IndexExpr &, ValueRange)>
          body);
  /// The vectors along the last dimension. Lanes past its end are zero.
  Values readVectors(Value tensor, Shape index);
  /// Gives each lane what `combine` makes of them all.
  Value combineLanes(Value vector, function_ref<Value(Value, Value)> combine);
  IndexExpr slot(const IndexExpr &row, int64_t pitch, int64_t vector = 0) {
    return row * pitch + vector * lanes + b.getLane(lanes);
  }
  KeyRange start();
  Value score(const IndexExpr &row, const IndexExpr &query,
              const Shape &blockKeys, const IndexExpr &end);
  void attend(const IndexExpr &row, Value scores, const IndexExpr &firstKey,
              const IndexExpr &count);
  void finish();

  /// The queries of all heads that share their keys are the rows.
  int64_t allRows, mostRows;
  IndexExpr firstRow, rows;
  /// That of the sums over all blocks, which in f32 would drift over very many.
  Type wide;
  Memory staged, sums;
  /// A vector for each row: its greatest score, and the sums of its weights.
  Memory peaks, totals;
  Memory weights;
};
} // namespace

DecodeAttention::DecodeAttention(CpuEmitter &b,
                                 schedule::CpuDecodeAttentionAttr schedule)
    : AttentionEmitter(b, schedule.getWidth()),
      allRows(op.getGroupSize() * queries.getConstant().value_or(0)),
      mostRows(std::clamp<int64_t>(allRows, 1, schedule.getQueries())),
      wide(b.kernel.ranges.isAtMost(keys, kMaxUnblockedDepth) ? element
                                                              : b.getF64Type()),
      staged(b.allocate(element, mostRows * pad(depth))),
      sums(b.allocate(wide, mostRows * pad(width))),
      peaks(b.allocate(element, mostRows * lanes)),
      totals(b.allocate(wide, mostRows * lanes)),
      weights(b.allocate(element, lanes)) {}

Values DecodeAttention::forEachRow(
    ValueRange inits,
    function_ref<Values(const IndexExpr &, const IndexExpr &, ValueRange)>
        body) {
  return b.loop(rows, inits, [&](const IndexExpr &row, ValueRange running) {
    IndexExpr number = b.bind(b.index(firstRow + row), allRows);
    batch = sharedBatch;
    if (int64_t group = op.getGroupSize(); group > 1)
      batch.back() = batch.back() * group + number.floorDiv(queries);
    return body(row, number.mod(queries), running);
  });
}

Values DecodeAttention::readVectors(Value tensor, Shape index) {
  int64_t size = cast<ShapedType>(tensor.getType()).getShape().back();
  Values vectors;
  for (int64_t first = 0; first < size; first += lanes) {
    index.back() = b.getLane(lanes) + first;
    Value inside = b.isBelow(index.back(), size);
    llvm::SaveAndRestore restore(b.mask, inside);
    Value part = b.splat(b.read(tensor, index), lanes);
    vectors.push_back(inside ? b.apply<arith::SelectOp>(
                                   {inside, part, b.constant(element, 0)})
                             : part);
  }
  return vectors;
}

Value DecodeAttention::combineLanes(Value vector,
                                    function_ref<Value(Value, Value)> combine) {
  for (int64_t bit = lanes / 2; bit; bit /= 2) {
    auto partners = llvm::map_to_vector(
        llvm::seq<int64_t>(lanes), [&](int64_t lane) { return lane ^ bit; });
    vector =
        combine(vector, vector::ShuffleOp::create(b, vector, vector, partners));
  }
  return vector;
}

/// Stages the queries, and gives the keys that any of them may see.
KeyRange DecodeAttention::start() {
  KeyRange none = KeyRange::getEmpty(b);
  Values all = forEachRow(
      {none.begin, none.end},
      [&](const IndexExpr &row, const IndexExpr &query, ValueRange before) {
        int64_t vector = 0;
        for (Value part : readVectors(op.getQuery(), at({query, 0})))
          b.store(staged, slot(row, pad(depth), vector++), part);
        for (int64_t each : llvm::seq(pad(width) / lanes))
          b.store(sums, slot(row, pad(width), each), b.constant(wide, 0));
        b.store(peaks, slot(row, lanes), b.constant(element, -kInfinity));
        b.store(totals, slot(row, lanes), b.constant(wide, 0));
        KeyRange joined =
            KeyRange::read(b, at(query)).join(b, {before[0], before[1]});
        return Values{joined.begin, joined.end};
      });
  return {all[0], all[1]};
}

/// One row's scores, with a key in each lane.
Value DecodeAttention::score(const IndexExpr &row, const IndexExpr &query,
                             const Shape &blockKeys, const IndexExpr &end) {
  Values factors, products;
  for (int64_t vector : llvm::seq(pad(depth) / lanes))
    factors.push_back(b.load(staged, slot(row, pad(depth), vector)));
  for (const IndexExpr &key : blockKeys) {
    Value sum;
    for (auto [factor, part] :
         llvm::zip(factors, readVectors(op.getKey(), atShared(key, 0))))
      sum = sum ? vector::FMAOp::create(b, factor, part, sum)
                : b.apply<arith::MulFOp>({factor, part});
    products.push_back(sum);
  }
  Value scores = b.apply<arith::MulFOp>(
      {b.addLanes(products),
       b.constant(element, op.getScale().convertToDouble())});

  IndexExpr key = blockKeys.front() + b.getLane(lanes);
  Value visible = b.isBelow(key, end);
  if (op.getMask())
    scores = b.apply<arith::AddFOp>({scores, readBias(query, key, visible)});
  if (op.getKeyRange())
    visible = b.both(visible, KeyRange::read(b, at(query)).contains(b, key));
  if (op.getCausal())
    visible = b.both(visible, b.isBelow(key, query + 1));
  return hide(scores, visible);
}

/// A block's sums start from zero, so that those of many keys do not drift.
void DecodeAttention::attend(const IndexExpr &row, Value scores,
                             const IndexExpr &firstKey,
                             const IndexExpr &count) {
  IndexExpr own = slot(row, lanes);
  Value before = b.load(peaks, own);
  Value peak = combineLanes(keepHigher(scores, before),
                            [&](Value x, Value y) { return keepHigher(x, y); });
  Value shift = getShift(peak), correction = decay(before, shift);
  auto addTo = [&](const Memory &memory, const IndexExpr &offset, Value term) {
    b.store(memory, offset,
            vector::FMAOp::create(b, b.load(memory, offset),
                                  convert(correction, wide),
                                  convert(term, wide)));
  };
  Value shares = decay(scores, shift);
  b.store(peaks, own, peak);
  b.store(weights, b.getLane(lanes), shares);
  addTo(totals, own, shares);

  Values zeros(pad(width) / lanes, b.constant(element, 0, lanes));
  Values added =
      b.loop(count, zeros, [&](const IndexExpr &key, ValueRange running) {
        return b.addProducts(
            [&](unsigned) { return b.load(weights, key); },
            readVectors(op.getValue(), atShared(firstKey + key, 0)), running);
      });
  int64_t vector = 0;
  for (Value sum : added)
    addTo(sums, slot(row, pad(width), vector++), sum);
}

void DecodeAttention::finish() {
  forEachRow({}, [&](const IndexExpr &row, const IndexExpr &query, ValueRange) {
    Value all =
        combineLanes(b.load(totals, slot(row, lanes)), [&](Value x, Value y) {
          return b.apply<arith::AddFOp>({x, y});
        });
    Value total = convert(vector::ExtractOp::create(b, all, 0), element);
    emitRow(query, {sums, row * pad(width)}, invert(total));
    if (givesLogSumExp())
      b.emitEpilogue(at(query),
                     b.apply<arith::AddFOp>({b.load(peaks, row * lanes),
                                             b.apply<math::LogOp>(total)}),
                     /*source=*/1);
    return Values();
  });
}

IndexExpr DecodeAttention::emit() {
  Shape space = getShape(op.getKey());
  space.pop_back_n(2);
  space.push_back(llvm::divideCeilSigned(allRows, mostRows));
  return b.forEachTask(space, [&](Shape task) {
    IndexExpr block = task.pop_back_val();
    sharedBatch = task;
    firstRow = block * mostRows;
    rows = b.getBlockSize(block, mostRows, allRows);
    auto [begin, end] = start().bind(b);
    auto getKey = [&, end = end](const IndexExpr &key) {
      return b.bind(b.index(IndexExpr::min(key, end - 1)), keys);
    };
    IndexExpr blocks = (end - begin).ceilDiv(lanes);
    b.loop(0, blocks, keys.ceilDiv(lanes), {},
           [&, begin = begin, end = end](const IndexExpr &number, ValueRange) {
             Shape blockKeys{b.bind(b.index(begin + number * lanes), keys)};
             IndexExpr first = blockKeys.front();
             for (unsigned lane : llvm::seq(1U, lanes))
               blockKeys.push_back(getKey(first + lane));
             IndexExpr count =
                 b.bind(b.index(IndexExpr::min(end - first, lanes)), lanes + 1);
             return forEachRow({}, [&](const IndexExpr &row,
                                       const IndexExpr &query, ValueRange) {
               // Between them, the rows fetch the next block.
               int64_t share = llvm::divideCeilSigned(int64_t{lanes}, mostRows);
               b.forEach(share, [&](const IndexExpr &own) {
                 IndexExpr next = getKey(first + lanes + row * share + own);
                 prefetchRow(op.getKey(), next);
                 prefetchRow(op.getValue(), next);
               });
               attend(row, score(row, query, blockKeys, end), first, count);
               return Values();
             });
           });
    finish();
  });
}

IndexExpr graft::emit(CpuEmitter &b,
                      schedule::CpuDecodeAttentionAttr schedule) {
  return DecodeAttention(b, schedule).emit();
}
