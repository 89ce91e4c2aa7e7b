//===- TracedPath.h - One path through a model, as terms --------*- C++ -*-===//

#ifndef GRAFT_LIB_TRANSFORMS_MERGEPATHS_TRACEDPATH_H
#define GRAFT_LIB_TRANSFORMS_MERGEPATHS_TRACEDPATH_H

#include "Terms.h"

namespace graft::paths {

struct Decision {
  DecideOp op;
  Ref condition;
  /// What the path has computed by then.
  TermSet before;
};

struct TracedPath {
  /// Adds the function's ops to `terms`.
  TracedPath(mlir::func::FuncOp function, Terms &terms);

  mlir::func::FuncOp function;
  llvm::SmallVector<Decision> decisions;
  /// Null if the path returns.
  RaiseOp raise;
  /// A reference to each result of the function.
  llvm::SmallVector<Ref> results;
  /// The new value of each argument that it writes, by position.
  std::map<unsigned, Ref> writes;
  /// The effects that no other follows.
  llvm::SmallVector<Ref> effects;
};

} // namespace graft::paths

#endif // GRAFT_LIB_TRANSFORMS_MERGEPATHS_TRACEDPATH_H
