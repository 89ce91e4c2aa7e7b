//===- OnlineSoftmax.h - What the attention emitters share ------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_ONLINESOFTMAX_H
#define GRAFT_LIB_CODEGEN_GPU_ONLINESOFTMAX_H

#include "Meeting.h"
#include "graft/Codegen/Emit/KeyRange.h"

namespace graft {

/// Meeting takes a block about as long as this many rounds over its keys, so a
/// part has no fewer.
inline constexpr int64_t kLeastRounds = 2;

/// Each warp takes some keys, and keeps for each query the peak of their
/// scores, the total of their weights and the weighted sum of their values. The
/// weights are relative to the peak, so parts are rescaled when they meet.
class OnlineSoftmax {
public:
  using Value = mlir::Value;
  using Values = LoopBuilder::Values;

  explicit OnlineSoftmax(GpuEmitter &b);

  /// Fixes the launch, with `blocks` for each set of `heads` heads, and gives
  /// this one's number among those. `batch` is that of the first head. Up to
  /// `parts` blocks stand for each of those.
  IndexExpr launch(const IndexExpr &blocks, unsigned threads, int64_t parts,
                   int64_t heads = 1);
  /// Divides `count` rounds over the keys, at most `extent`, among those parts.
  /// `body` takes this block's first round and their number, and must `finish`.
  /// It does not run if there are too few rounds for this block to have any.
  void
  share(const IndexExpr &count, const IndexExpr &extent,
        llvm::function_ref<void(const IndexExpr &, const IndexExpr &)> body);
  /// That of a query that may lie past the end.
  KeyRange getKeyRange(const IndexExpr &query);
  /// The keys that any of `count` queries may see, by their key ranges, and the
  /// reverse. `count` is a multiple of 16. Each warp finds the same.
  std::pair<IndexExpr, IndexExpr> findKeys(const IndexExpr &firstQuery,
                                           int64_t count);
  std::pair<IndexExpr, IndexExpr> findQueries(const IndexExpr &firstKey,
                                              int64_t count);
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  /// Scales and masks the product of a query and a key, either of which may lie
  /// past the end.
  Value getScore(Value product, const IndexExpr &query, const IndexExpr &key);
  /// The greatest, among the lanes whose numbers differ in `[low, high)`.
  Value getPeak(mlir::ValueRange scores, unsigned low, unsigned high);
  Value addAcross(Value value, unsigned low, unsigned high);
  Value getWeight(Value score, Value peak);
  /// Multiplies by a score's factor of dropout, if there is any.
  Value dropOut(Value number, const IndexExpr &query, const IndexExpr &key);

  /// Where the parts meet: a row of `getPitch` for each part and query, with
  /// the sums at its start.
  int64_t getPitch() const { return paddedWidth + 8; }
  void storeTotals(const Memory &parts, const IndexExpr &row, Value peak,
                   Value total);
  /// Merges `count` parts of `rows` each, then those of the other blocks, and
  /// emits the epilogue. A row is a query, or a head if the block has several.
  void finish(const Memory &parts, int64_t count, int64_t rows,
              const IndexExpr &firstQuery);

  AttentionOpInterface op;
  const mlir::Type element;
  const IndexExpr queries, keys;
  const int64_t depth, width, paddedWidth;
  /// The leading indices of this block's queries, and of its keys and values.
  Shape batch, sharedBatch;

private:
  /// Gives the peak, the total, and the sum at `column`, of `count` rows.
  Values merge(const Memory &parts, const IndexExpr &count,
               llvm::function_ref<IndexExpr(const IndexExpr &)> getRow,
               const IndexExpr &column);
  /// Takes what `merge` gives.
  void emitResult(const Shape &index, Value isFirstColumn,
                  mlir::ValueRange merged);

  GpuEmitter &b;
  std::unique_ptr<Meeting> meeting;
  /// The parts that have any keys.
  IndexExpr present = 1;
  int64_t blockHeads = 1;
};

void emitAttentionGradient(GpuEmitter &b,
                           schedule::GpuFlashAttentionAttr schedule);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_ONLINESOFTMAX_H
