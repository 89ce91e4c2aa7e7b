//===- GpuEmitter.h - Emitters of CUDA kernels ------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H
#define GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H

#include "graft/Codegen/Emit/ElementEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace graft {

inline constexpr unsigned kWarpSize = 32, kBlockThreads = 128;

/// Writes a `gpu.func` for a grid and blocks of one dimension.
class GpuEmitter : public ElementEmitter {
public:
  GpuEmitter(const Kernel &kernel, mlir::gpu::GPUModuleOp module);

  /// Fixes the launch, and gives the variables of this block and this thread.
  std::pair<IndexExpr, IndexExpr> launch(const IndexExpr &blocks,
                                         unsigned threads);
  /// A point of `space` whose coordinates are variables of their own.
  Shape getPoint(const IndexExpr &number, llvm::ArrayRef<IndexExpr> space);
  Memory allocateShared(mlir::Type element, int64_t count);
  void barrier();
  /// The value of the lane whose number differs from this one's by `bits`.
  Value exchange(Value value, unsigned bits);
  /// The elements, up to 16 bytes, that can be accessed at once along `extent`.
  static unsigned getVectorWidth(mlir::Type element, const IndexExpr &extent);

  LaunchShape launchShape;

private:
  mlir::gpu::GPUFuncOp function;
  unsigned sharedArrays = 0;
};

void emitGpuLoop(GpuEmitter &b);
void emitGpuRows(GpuEmitter &b);
void emitGpuMatmul(GpuEmitter &b);
void emitGpuScan(GpuEmitter &b);
void emitGpuSort(GpuEmitter &b);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H
