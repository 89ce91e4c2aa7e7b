//===- JoinedKernels.h - One kernel that runs several -----------*- C++ -*-===//
//
// Such a kernel takes, for each member in turn, its parameters and its number
// of blocks.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CODEGEN_GPU_JOINEDKERNELS_H
#define GRAFT_LIB_CODEGEN_GPU_JOINEDKERNELS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace graft {

/// Gives each member, all of one block size, a range of its blocks.
mlir::gpu::GPUFuncOp buildBatch(llvm::ArrayRef<mlir::gpu::GPUFuncOp> members);

bool hasBarrier(mlir::gpu::GPUFuncOp kernel);

/// Runs the members in order, in one block of `kChainThreads`, whose warps take
/// turns to stand for theirs. A member with a barrier must have blocks of that
/// size. `waits` says which need the results of those before.
mlir::gpu::GPUFuncOp buildChain(llvm::ArrayRef<mlir::gpu::GPUFuncOp> members,
                                llvm::ArrayRef<bool> waits);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_JOINEDKERNELS_H
