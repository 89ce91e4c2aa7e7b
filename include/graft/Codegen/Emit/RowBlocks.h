//===- RowBlocks.h - Shares out the rows of a grouped product ---*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_ROWBLOCKS_H
#define GRAFT_CODEGEN_EMIT_ROWBLOCKS_H

#include "graft/Codegen/Emit/ElementEmitter.h"

namespace graft {

/// The rows of each group are cut into blocks of `size`, the last one shorter.
/// This is a bound on their number, whatever the groups are.
IndexExpr countRowBlocks(GroupedMatmulOp op, int64_t size);

struct RowBlock {
  /// `count` is zero for a number past the last block.
  IndexExpr group, first, count;
};
/// Walks through the groups to the block with that number.
RowBlock findRowBlock(ElementEmitter &b, GroupedMatmulOp op, int64_t size,
                      const IndexExpr &number);

/// `[groups in use, rows of each, columns]` for a grouped product whose rows
/// are spread evenly, at the typical sizes. For another product it is the
/// result's shape.
Shape getProductShape(const Kernel &kernel);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_ROWBLOCKS_H
