//===- Levels.h - Orders claimed ops into regions without cycles -*- C++ -*-==//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_LEVELS_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_LEVELS_H

#include "mlir/IR/Block.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/MapVector.h"

#include <deque>

namespace graft {

/// A region may use the host's ops of its level, but not the reverse.
struct Level {
  llvm::SmallVector<mlir::Operation *> host;
  /// By delegate. There can be as many levels as ops, so none allocates a
  /// table.
  llvm::SmallMapVector<mlir::StringAttr, llvm::SmallVector<mlir::Operation *>,
                       1>
      regions;
};

/// Follows the rule that `graft-partition` describes, in linear time.
std::deque<Level> assignLevels(mlir::Block &block);

/// Whether the op is a branch or a loop that no delegate has claimed whole.
bool hasHostRegions(mlir::Operation *op);

/// The blocks in which regions can form, inner ones first: the function's, and
/// those of its branches and loops.
llvm::SmallVector<mlir::Block *> getHostBlocks(mlir::Operation *function);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_LEVELS_H
