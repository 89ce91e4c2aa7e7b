//===- Prologues.h - Norms ahead of matrix-vector products ------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_FUSION_PROLOGUES_H
#define GRAFT_LIB_CODEGEN_FUSION_PROLOGUES_H

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseSet.h"

namespace graft {

/// The ops that normalize a vector which a matrix then multiplies, from the
/// norm's statistics on. On a GPU, computing them again in each such product
/// costs less than a launch.
llvm::DenseSet<mlir::Operation *> findPrologues(mlir::Block &block);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_FUSION_PROLOGUES_H
