//===- VerifyLaunches.h - What a plan relies on of launches -----*- C++ -*-===//

#ifndef GRAFT_ANALYSIS_VERIFYLAUNCHES_H
#define GRAFT_ANALYSIS_VERIFYLAUNCHES_H

#include "graft/Dialect/Graft/IR/Signature.h"

namespace graft {

/// Checks that each launch writes only memory that is no longer needed, that
/// its kernel knows the strides of its tensors, and that each batch is whole.
mlir::LogicalResult verifyLaunches(mlir::func::FuncOp program,
                                   const mlir::SymbolTable &kernels);

} // namespace graft

#endif // GRAFT_ANALYSIS_VERIFYLAUNCHES_H
