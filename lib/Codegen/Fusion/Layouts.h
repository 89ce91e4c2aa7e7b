//===- Layouts.h - Ops that follow their operands' layout -------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_FUSION_LAYOUTS_H
#define GRAFT_LIB_CODEGEN_FUSION_LAYOUTS_H

#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Patches.h"

namespace graft {

/// Permutes a tensor, or what it is itself a permutation of.
mlir::Value permuteOnce(TensorBuilder &b, mlir::Value tensor,
                        llvm::ArrayRef<int64_t> order);

/// If an operand's memory has another dimension innermost than the last, gives
/// the op's users a view of a result that is computed in that order.
void followLayout(mlir::Operation *op);

/// Gives each result with `graft.any_strides` the layout that it is computed
/// in.
void keepLayoutOfResults(mlir::func::FuncOp program);

/// If the op ends a chain of permutations and reshapes that moves no element,
/// gives its users one reshape, which an epilogue can pass through.
void cancelPermutations(mlir::Operation *op);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_FUSION_LAYOUTS_H
