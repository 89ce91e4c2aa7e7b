//===- Grouping.h - Decides which ops share a kernel ------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_FUSION_GROUPING_H
#define GRAFT_LIB_CODEGEN_FUSION_GROUPING_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include <deque>

namespace graft {

/// A concatenation of more must be nested before it is grouped.
inline constexpr size_t kMaxConcatInputs = 192;

/// Bounds on the code that fusion can produce.
inline constexpr unsigned kMaxEpilogueOps = 32, kMaxKernelOps = 256;

/// The ops of one kernel.
struct KernelGroup {
  Emitter emitter = Emitter::Loop;
  /// The op that picks the emitter, and after which the kernel is named.
  mlir::Operation *dominant = nullptr;
  /// From the op whose result is stored, back to the earliest.
  llvm::SmallVector<mlir::Operation *> ops;
  /// For a row kernel, the leading dimensions of the result that number rows.
  unsigned rowRank = 0;
};

/// Groups the ops of a block, none of which has the role `Unsupported`. Later
/// kernels come first.
std::deque<KernelGroup> groupKernels(mlir::Block &block,
                                     mlir::func::FuncOp program, bool forGpu);

/// Moves copies of a group's ops into a new kernel, and launches that at the
/// builder's insertion point.
LaunchOp outlineKernel(const KernelGroup &group, mlir::func::FuncOp program,
                       mlir::SymbolTable &symbols, mlir::OpBuilder &builder);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_FUSION_GROUPING_H
