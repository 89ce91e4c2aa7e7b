//===- DecodeAttention.cpp - Attention in one pass, for few queries -------===//
//
// A block takes one query, in each of the heads that share their keys. Its
// threads form groups, each of which spans the head with one vector a thread
// and takes keys in turn, several at a time. Keys and values are read once,
// straight into registers.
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
  void finish(Values state);

  GpuEmitter &b;
  OnlineSoftmax softmax;
  unsigned lanes, members;
  int64_t groups, keysAtOnce, heads;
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
      heads(schedule.getHeads()) {}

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

void DecodeAttention::finish(Values state) {
  int64_t vectors = softmax.width / lanes;
  for (Value &running : llvm::drop_begin(state))
    running = softmax.addAcross(running, members, kWarpSize);
  int64_t warps = groups * members / kWarpSize;
  Memory parts = b.allocateShared(softmax.element, warps * softmax.getPitch());
  IndexExpr warp = b.thread.floorDiv(kWarpSize), lane = b.thread.mod(kWarpSize);
  for (auto [turn, sum] : llvm::enumerate(llvm::drop_begin(state, 2))) {
    IndexExpr vector = lane + static_cast<int64_t>(turn) * members;
    b.when(b.isBelow(vector, vectors), [&, sum = sum] {
      b.store(parts,
              warp * softmax.getPitch() + vector * lanes + b.getLane(lanes),
              sum);
    });
  }
  b.when(b.isBelow(lane, 1),
         [&] { softmax.storeTotals(parts, warp, state[0], state[1]); });
  softmax.finish(parts, warps, 1, query);
}

void DecodeAttention::emit() {
  query = softmax.launch(softmax.queries, groups * members, heads);
  Shape own = b.getPoint(b.thread, {groups, members});
  member = own[1];
  SmallVector<Values> queryRows;
  KeyRange all = KeyRange::getEmpty(b);
  Values state;
  forEachHead([&](int64_t) {
    queryRows.push_back(readRow(softmax.op.getQuery(), softmax.batch, query));
    all = all.join(b, softmax.getKeyRange(query));
    state.append({b.constant(softmax.element, -kInfinity),
                  b.constant(softmax.element, 0)});
    state.append(
        llvm::divideCeilSigned(softmax.width / lanes, int64_t{members}),
        b.constant(softmax.element, 0, lanes));
  });
  IndexExpr begin;
  std::tie(begin, end) = all.bind(b);
  size_t size = state.size() / heads;
  int64_t round = groups * keysAtOnce;
  auto attendAll = [&](const IndexExpr &number, ValueRange running) {
    IndexExpr firstKey = begin + number * round + own[0];
    SmallVector<Values> keyRows, valueRows;
    for (int64_t turn : llvm::seq(keysAtOnce)) {
      IndexExpr key =
          b.bind(b.index(b.clamp(firstKey + turn * groups, end)), softmax.keys);
      keyRows.push_back(readRow(softmax.op.getKey(), softmax.sharedBatch, key));
      valueRows.push_back(
          readRow(softmax.op.getValue(), softmax.sharedBatch, key));
    }
    Values next;
    forEachHead([&](int64_t head) {
      next.append(attend(queryRows[head], firstKey, keyRows, valueRows,
                         running.slice(head * size, size)));
    });
    return next;
  };
  state = b.loop(0, (end - begin).ceilDiv(round), softmax.keys.ceilDiv(round),
                 state, attendAll);
  forEachHead([&](int64_t head) {
    if (head)
      b.releaseShared();
    finish(ValueRange(state).slice(head * size, size));
  });
}

void graft::emit(GpuEmitter &b, schedule::GpuDecodeAttentionAttr schedule) {
  DecodeAttention(b, schedule).emit();
}
