//===- RowGroups.h - Rows that read the same elements -----------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_FUSION_ROWGROUPS_H
#define GRAFT_CODEGEN_FUSION_ROWGROUPS_H

#include "graft/Codegen/Emit/Kernel.h"

namespace graft {

/// `size` elements of a kernel's loops, `stride` apart.
struct RowGroup {
  int64_t size = 1, stride = 1;

  /// The elements of group number `outer * stride + inner`.
  Shape getRows(const IndexExpr &outer, const IndexExpr &inner) const;
};

/// The smallest groups whose elements together read no more elements of any
/// source than `share` times their number. A rotary embedding, for one, makes
/// each pair of results from one pair of inputs. It must also be known which
/// part of a concatenation each element reads.
std::optional<RowGroup>
findRowGroup(const Kernel &kernel,
             llvm::function_ref<bool(mlir::Value)> isSource, int64_t share = 1);

} // namespace graft

#endif // GRAFT_CODEGEN_FUSION_ROWGROUPS_H
