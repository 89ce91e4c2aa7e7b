//===- BlockAttention.h - Attention with a block of rows in the lanes -*- C++
//-*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_BLOCKATTENTION_H
#define GRAFT_LIB_CODEGEN_CPU_BLOCKATTENTION_H

#include "AttentionEmitter.h"

namespace graft {

/// What flash attention and its gradients share. A task owns a block of queries
/// or of keys, one to a vector lane, and goes through the others in blocks. Its
/// buffers have a column for each row that it owns.
class BlockAttention : protected AttentionEmitter {
protected:
  using Values = LoopBuilder::Values;
  using Factor = llvm::function_ref<Value(unsigned row, const IndexExpr &step)>;

  BlockAttention(CpuEmitter &b, schedule::CpuAttentionAttr schedule);

  Memory allocateRows(int64_t rows) {
    return b.allocate(element, rows * ownBlock);
  }
  /// Where a vector lies in a row of one of the buffers.
  IndexExpr slot(const IndexExpr &row, int64_t vector) {
    return row * ownBlock + b.getLane(lanes) + vector * lanes;
  }
  /// Copies the task's rows of a tensor into the columns of a buffer.
  void loadOwn(Value tensor, const Memory &buffer);
  void clear(const Memory &buffer, int64_t rows);
  /// For a task that owns queries: the keys that any of them may see.
  std::pair<IndexExpr, IndexExpr> loadRanges();
  /// Whether one vector of those sees a key, or null for yes.
  Value seesKey(const IndexExpr &key, int64_t vector);
  /// Whether a causal mask shows keys to queries, or null if there is none.
  Value isCausallyVisible(const IndexExpr &query, const IndexExpr &key);
  /// Multiplies a tile of `rows` rows of factors by the rows of a buffer.
  Values multiply(Factor left, size_t rows, const Memory &right,
                  const IndexExpr &steps);
  void storeTile(const Memory &buffer, const Shape &rows,
                 mlir::ValueRange tile);
  /// Passes `body` the first `count` columns of a buffer, each with its number
  /// and as a run of memory.
  void forEachColumn(
      const Memory &buffer, int64_t rows, const IndexExpr &count,
      llvm::function_ref<void(const IndexExpr &, const CpuEmitter::Place &)>
          body);

  unsigned vectors;
  int64_t ownBlock, otherBlock, tileRows;
  IndexExpr firstOwn;

private:
  /// One vector's columns, with a row for each.
  Memory staged;
  /// A row for the start of each query's key range, and one for its end.
  Memory ranges;
};

IndexExpr emitAttentionGradient(CpuEmitter &b,
                                schedule::CpuAttentionAttr schedule);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_BLOCKATTENTION_H
