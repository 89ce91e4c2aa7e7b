//===- AttentionEmitter.h - What the CPU's attention kernels share --------===//

#ifndef GRAFT_LIB_CODEGEN_CPU_ATTENTIONEMITTER_H
#define GRAFT_LIB_CODEGEN_CPU_ATTENTIONEMITTER_H

#include "CpuEmitter.h"
#include "graft/Codegen/Emit/KeyRange.h"

namespace graft {

/// The steps of an online softmax, on vectors of `lanes` scores.
class AttentionEmitter {
protected:
  using Value = mlir::Value;

  AttentionEmitter(CpuEmitter &b, unsigned lanes);

  Shape at(llvm::ArrayRef<IndexExpr> position) const;
  /// Likewise in the keys or the values, whose heads may be fewer.
  Shape atShared(const IndexExpr &row, const IndexExpr &column) const;
  int64_t pad(int64_t features) const {
    return llvm::divideCeilSigned(features, int64_t{lanes}) * lanes;
  }
  void prefetchRow(Value tensor, const IndexExpr &key);

  bool givesLogSumExp() const { return op->getNumResults() > 1; }
  /// An element for each of some scores, in the lanes that are `inside`.
  Value readOfScores(Value tensor, const IndexExpr &query, const IndexExpr &key,
                     Value inside);
  /// What the mask adds to some scores, in the lanes that are `inside`.
  Value readBias(const IndexExpr &query, const IndexExpr &key, Value inside);
  /// Makes scores minus infinity unless `visible` holds or is null.
  Value hide(Value scores, Value visible);
  /// A NaN need not win here: it spreads through the exponential.
  Value keepHigher(Value score, Value peak);
  /// What to take off the scores, given their greatest.
  Value getShift(Value peak);
  Value decay(Value score, Value shift);
  /// The inverse of a sum of weights, or zero if no key was seen.
  Value invert(Value total);
  /// Between f32 and f64, if the types differ.
  Value convert(Value value, mlir::Type to);
  /// Passes one query's sums, times that inverse, to the epilogue.
  void emitRow(const IndexExpr &query, const CpuEmitter::Place &sums,
               Value inverse);

  CpuEmitter &b;
  AttentionOpInterface op;
  mlir::Type element;
  IndexExpr queries, keys;
  int64_t depth, width;
  unsigned lanes;
  Shape batch, sharedBatch;

private:
  Value equals(Value value, double number);
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_ATTENTIONEMITTER_H
