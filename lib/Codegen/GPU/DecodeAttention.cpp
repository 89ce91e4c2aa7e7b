//===- DecodeAttention.cpp - Attention in one pass, for few queries -------===//
//
// A block takes one query, in each of the heads that share their keys. Its
// threads form groups, each of which spans the head with one vector a thread
// and takes keys in turn, several at a time. Keys and values are read once,
// straight into registers. Several blocks may divide the keys.
//
//===----------------------------------------------------------------------===//

#include "OnlineSoftmax.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class DecodeAttention {
public:
  DecodeAttention(GpuEmitter &b, schedule::GpuDecodeAttentionAttr schedule);
  void emit();

private:
  /// This thread's vectors of a row. Those past the end are zero.
  Values readRow(Value tensor, Shape batch, const IndexExpr &row);
  Value getProduct(ValueRange query, ValueRange key);
  /// Runs `body` with each head's number, in that head's `batch`.
  void forEachHead(function_ref<void(int64_t)> body);
  /// A head's state is the peak, the total and the sums.
  Values attend(ValueRange queryRow, const IndexExpr &firstKey,
                ArrayRef<Values> keyRows, ArrayRef<Values> valueRows,
                ValueRange state);
  /// Takes `count` rounds of keys from `firstKey` on.
  Values attendAll(ArrayRef<Values> queryRows, const IndexExpr &firstKey,
                   const IndexExpr &count);
  void finish(ValueRange states);

  GpuEmitter &b;
  OnlineSoftmax softmax;
  unsigned lanes, members;
  int64_t groups, keysAtOnce, heads, blocks;
  IndexExpr query, member, end;
};
} // namespace

DecodeAttention::DecodeAttention(GpuEmitter &b,
                                 schedule::GpuDecodeAttentionAttr schedule)
    : b(b), softmax(b), lanes(schedule.getWidth()),
      members(std::min<uint64_t>(
          llvm::PowerOf2Ceil(std::max(softmax.depth, softmax.width) / lanes),
          kWarpSize)),
      groups(schedule.getThreads() / members), keysAtOnce(schedule.getKeys()),
      heads(schedule.getHeads()), blocks(schedule.getParts()) {}

Values DecodeAttention::readRow(Value tensor, Shape batch,
                                const IndexExpr &row) {
  int64_t vectors =
      cast<ShapedType>(tensor.getType()).getShape().back() / lanes;
  batch.append({row, 0});
  Values parts;
  for (int64_t first = 0; first < vectors; first += members) {
    batch.back() = b.clamp(member + first, vectors) * lanes + b.getLane(lanes);
    parts.push_back(b.select(b.isBelow(member + first, vectors),
                             b.splat(b.read(tensor, batch), lanes),
                             b.constant(softmax.element, 0)));
  }
  return parts;
}

Value DecodeAttention::getProduct(ValueRange queryRow, ValueRange keyRow) {
  Value sum = b.constant(softmax.element, 0);
  for (auto [left, right] : llvm::zip(queryRow, keyRow)) {
    for (unsigned lane : llvm::seq(lanes)) {
      auto pick = [&](Value part) {
        return lanes == 1 ? part : vector::ExtractOp::create(b, part, lane);
      };
      sum = b.apply<LLVM::FMAOp>({pick(left), pick(right), sum});
    }
  }
  return softmax.addAcross(sum, 1, members);
}

void DecodeAttention::forEachHead(function_ref<void(int64_t)> body) {
  for (int64_t head : llvm::seq(heads)) {
    llvm::SaveAndRestore restore(softmax.batch);
    if (head)
      softmax.batch.back() = softmax.batch.back() + head;
    body(head);
  }
}

Values DecodeAttention::attend(ValueRange queryRow, const IndexExpr &firstKey,
                               ArrayRef<Values> keyRows,
                               ArrayRef<Values> valueRows, ValueRange state) {
  Values scores;
  for (int64_t turn : llvm::seq(keysAtOnce))
    scores.push_back(softmax.getScore(getProduct(queryRow, keyRows[turn]),
                                      query, firstKey + turn * groups));
  // With one peak for the warp, its groups can simply be added up.
  Value peak = softmax.getPeak(
      {state[0], softmax.getPeak(scores, members, kWarpSize)}, 0, 0);
  Value decay = softmax.getWeight(state[0], peak);
  Values next{peak};
  for (Value running : state.drop_front())
    next.push_back(b.apply<arith::MulFOp>({running, decay}));
  for (int64_t turn : llvm::seq(keysAtOnce)) {
    Value weight = softmax.getWeight(scores[turn], peak);
    Value exists = b.isBelow(firstKey + turn * groups, end);
    next[1] = b.apply<arith::AddFOp>({next[1], weight});
    for (auto [sum, part] :
         llvm::zip(llvm::drop_begin(next, 2), valueRows[turn]))
      sum = b.select(exists, b.apply<LLVM::FMAOp>({weight, part, sum}), sum);
  }
  return next;
}

Values DecodeAttention::attendAll(ArrayRef<Values> queryRows,
                                  const IndexExpr &firstKey,
                                  const IndexExpr &count) {
  Values state{b.constant(softmax.element, -kInfinity),
               b.constant(softmax.element, 0)};
  state.append(llvm::divideCeilSigned(softmax.width / lanes, int64_t{members}),
               b.constant(softmax.element, 0, lanes));
  Values states;
  forEachHead([&](int64_t) { states.append(state); });
  int64_t round = groups * keysAtOnce;
  auto attendRound = [&](const IndexExpr &number, ValueRange running) {
    IndexExpr first = firstKey + number * round;
    SmallVector<Values> keyRows, valueRows;
    for (int64_t turn : llvm::seq(keysAtOnce)) {
      IndexExpr key =
          b.bind(b.index(b.clamp(first + turn * groups, end)), softmax.keys);
      keyRows.push_back(readRow(softmax.op.getKey(), softmax.sharedBatch, key));
      valueRows.push_back(
          readRow(softmax.op.getValue(), softmax.sharedBatch, key));
    }
    Values next;
    forEachHead([&](int64_t head) {
      next.append(attend(queryRows[head], first, keyRows, valueRows,
                         running.slice(head * state.size(), state.size())));
    });
    return next;
  };
  return b.loop(0, count, softmax.keys.ceilDiv(round), states, attendRound);
}

void DecodeAttention::finish(ValueRange states) {
  int64_t vectors = softmax.width / lanes, warps = groups * members / kWarpSize;
  Memory parts =
      b.allocateShared(softmax.element, warps * heads * softmax.getPitch());
  IndexExpr lane = b.thread.mod(kWarpSize);
  size_t size = states.size() / heads;
  for (int64_t head : llvm::seq(heads)) {
    Values state = states.slice(head * size, size);
    for (Value &running : llvm::drop_begin(state))
      running = softmax.addAcross(running, members, kWarpSize);
    IndexExpr row = b.thread.floorDiv(kWarpSize) * heads + head;
    for (auto [turn, sum] : llvm::enumerate(llvm::drop_begin(state, 2))) {
      IndexExpr vector = lane + static_cast<int64_t>(turn) * members;
      b.when(b.isBelow(vector, vectors), [&, sum = sum] {
        b.store(parts,
                row * softmax.getPitch() + vector * lanes + b.getLane(lanes),
                sum);
      });
    }
    b.when(b.isBelow(lane, 1),
           [&] { softmax.storeTotals(parts, row, state[0], state[1]); });
  }
  softmax.finish(parts, warps, heads, query);
}

void DecodeAttention::emit() {
  query = softmax.launch(softmax.queries, groups * members, blocks, heads);
  Shape own = b.getPoint(b.thread, {groups, members});
  member = own[1];
  SmallVector<Values> queryRows;
  KeyRange all = KeyRange::getEmpty(b);
  forEachHead([&](int64_t) {
    queryRows.push_back(readRow(softmax.op.getQuery(), softmax.batch, query));
    all = all.join(b, softmax.getKeyRange(query));
  });
  IndexExpr begin;
  std::tie(begin, end) = all.bind(b);
  int64_t round = groups * keysAtOnce;
  softmax.share(
      (end - begin).ceilDiv(round), softmax.keys.ceilDiv(round),
      [&](const IndexExpr &first, const IndexExpr &count) {
        finish(attendAll(queryRows, begin + first * round + own[0], count));
      });
}

void graft::emit(GpuEmitter &b, schedule::GpuDecodeAttentionAttr schedule) {
  DecodeAttention(b, schedule).emit();
}
