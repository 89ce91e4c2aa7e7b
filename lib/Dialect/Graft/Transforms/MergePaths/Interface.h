//===- Interface.h - What the callers of merged paths see -------*- C++ -*-===//

#ifndef GRAFT_LIB_TRANSFORMS_MERGEPATHS_INTERFACE_H
#define GRAFT_LIB_TRANSFORMS_MERGEPATHS_INTERFACE_H

#include "TracedPath.h"

namespace graft::paths {

/// Checks that the paths take the same arguments, and that one returns.
mlir::LogicalResult verifyInterfaces(llvm::ArrayRef<TracedPath> paths);

/// A result of the merged function, other than a write.
struct SharedResult {
  /// The result of each path that returns.
  unsigned position;
  mlir::DictionaryAttr attributes;
};

/// A result stays an alias only if it is the same one on every path.
mlir::FailureOr<llvm::SmallVector<SharedResult>>
findSharedResults(llvm::ArrayRef<TracedPath> paths, const Terms &terms);

/// A function with the paths' arguments, guards and modules, and no results.
mlir::func::FuncOp declareMerged(llvm::ArrayRef<TracedPath> paths);

/// The range that all paths allow each symbol that is not late.
llvm::SmallVector<mlir::Attribute>
getSharedSymbols(llvm::ArrayRef<TracedPath> paths, const Terms &terms);

} // namespace graft::paths

#endif // GRAFT_LIB_TRANSFORMS_MERGEPATHS_INTERFACE_H
