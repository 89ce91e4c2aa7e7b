//===- Excerpts.h - Products, and the ops that fuse with them ---*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_EXCERPTS_H
#define GRAFT_LIB_TUNING_EXCERPTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace graft::tuning {

/// Some typed ops of a program, which are timed as a program of their own.
struct Excerpt {
  /// The products that read one tensor, since those may share a kernel or a
  /// launch, and the activations that the delegate would take with them.
  llvm::SmallVector<mlir::Operation *> offered;
  /// A program of those and the ops that Graft might fuse with them. The copies
  /// of the offered ops are claimed for the delegate.
  mlir::OwningOpRef<mlir::func::FuncOp> program;
};

/// `offered` has the ops that `delegate` can take, in order. Each of them is in
/// one excerpt.
std::vector<Excerpt> cutExcerpts(mlir::func::FuncOp program,
                                 llvm::ArrayRef<mlir::Operation *> offered,
                                 mlir::StringAttr delegate);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_EXCERPTS_H
