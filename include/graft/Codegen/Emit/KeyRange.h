//===- KeyRange.h - The keys that a kernel attends to -----------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_KEYRANGE_H
#define GRAFT_CODEGEN_EMIT_KEYRANGE_H

#include "graft/Codegen/Emit/ElementEmitter.h"

namespace graft {

/// The first key and the one after the last, as i32 or vectors of it.
struct KeyRange {
  using Value = mlir::Value;

  /// That of the query at `index`, in a kernel whose dominant op is attention.
  static KeyRange read(ElementEmitter &b, llvm::ArrayRef<IndexExpr> index);
  /// What changes no range that it is joined with.
  static KeyRange getEmpty(ElementEmitter &b);

  /// The reverse: the queries whose ranges meet `keys` keys from `firstKey` on.
  /// It looks at every `stride`th query from `first` on.
  static KeyRange findQueries(ElementEmitter &b,
                              llvm::ArrayRef<IndexExpr> batch,
                              const IndexExpr &firstKey, int64_t keys,
                              const IndexExpr &first = 0, int64_t stride = 1);

  /// The least range that covers both.
  KeyRange join(ElementEmitter &b, const KeyRange &other) const;
  Value contains(ElementEmitter &b, const IndexExpr &key) const;
  /// Its ends as indices, in order and within the keys that exist.
  std::pair<IndexExpr, IndexExpr> bind(ElementEmitter &b) const;
  /// Likewise within so many.
  std::pair<IndexExpr, IndexExpr> bind(ElementEmitter &b,
                                       const IndexExpr &keys) const;

  Value begin, end;
};

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_KEYRANGE_H
