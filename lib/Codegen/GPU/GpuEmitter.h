//===- GpuEmitter.h - Emitters of CUDA kernels ------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H
#define GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H

#include "graft/Codegen/Emit/ElementEmitter.h"
#include "graft/Codegen/Emit/EmitKernels.h"
#include "graft/Dialect/Schedule/Schedule.h"
#include "graft/Target/Hardware.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace graft {

inline constexpr unsigned kWarpSize = 32;
/// The bytes of the widest access.
inline constexpr unsigned kVectorBytes = 16;
/// The threads of the block that runs a chain of small kernels.
inline constexpr unsigned kChainThreads = 512;

/// The most elements, up to `width`, that can be accessed at once along
/// `extent`.
unsigned fitWidth(int64_t width, const IndexExpr &extent);
/// Likewise up to 16 bytes.
unsigned getVectorWidth(mlir::Type element, const IndexExpr &extent);

/// Writes a `gpu.func` for a grid and blocks of one dimension.
class GpuEmitter : public ElementEmitter {
public:
  /// `settled` has the arguments that no step of any call writes.
  GpuEmitter(const Kernel &kernel, const Gpu &hardware,
             mlir::gpu::GPUModuleOp module, llvm::BitVector settled);

  /// Where launches can overlap, makes the kernel wait for the one before it,
  /// just ahead of its first use of memory that is not settled.
  void finish();
  /// Whether the tensor only views or widens a settled argument, so that it
  /// can be read while the kernel before still runs.
  bool canReadEarly(Value tensor) const;
  /// Adds a parameter after all others.
  Value addPointer();

  /// Fixes the launch, and gives the variable of this block.
  IndexExpr launch(const IndexExpr &blocks, unsigned threads);
  /// A point of `space` whose coordinates are variables of their own.
  Shape getPoint(const IndexExpr &number, llvm::ArrayRef<IndexExpr> space);
  /// Shares the points of a space out among the block's threads.
  void forEachPoint(llvm::ArrayRef<IndexExpr> space,
                    llvm::function_ref<void(const Shape &)> body);

  Memory allocateShared(mlir::Type element, int64_t count);
  /// Waits for the block, and lets later arrays reuse all shared memory.
  void releaseShared();
  void barrier();
  /// The value of the lane whose number differs from this one's by `bits`.
  Value exchange(Value value, unsigned bits);
  /// `value` where `condition` holds or is null.
  Value select(Value condition, Value value, Value otherwise);

  int64_t getHint(const IndexExpr &size) const {
    return kernel.ranges.getHint(size);
  }

  const Gpu &hardware;
  LaunchShape launchShape;
  IndexExpr thread;

private:
  mlir::gpu::GPUFuncOp function;
  llvm::BitVector settled;
  int64_t sharedEnd = 0;
};

/// The first normalized vector that all rows of a kernel read, if any. One is
/// all that a layer has, and is sure to fit in shared memory.
mlir::Value findSharedVector(const Kernel &kernel);
/// Whether a loop kernel reads an input across the rows of its results.
bool readsTransposed(const Kernel &kernel);

void emit(GpuEmitter &b, schedule::GpuLoopAttr schedule);
void emit(GpuEmitter &b, schedule::GpuOrderedScatterAttr schedule);
void emit(GpuEmitter &b, schedule::GpuColumnsAttr schedule);
void emit(GpuEmitter &b, schedule::GpuTransposeAttr schedule);
void emit(GpuEmitter &b, schedule::GpuRowsAttr schedule);
void emit(GpuEmitter &b, schedule::GpuMatmulAttr schedule);
void emit(GpuEmitter &b, schedule::GpuIntegerDotsAttr schedule);
void emit(GpuEmitter &b, schedule::GpuIntegerTilesAttr schedule);
void emit(GpuEmitter &b, schedule::GpuFlashAttentionAttr schedule);
void emit(GpuEmitter &b, schedule::GpuDecodeAttentionAttr schedule);
void emit(GpuEmitter &b, schedule::GpuScanAttr schedule);
void emit(GpuEmitter &b, schedule::GpuSortAttr schedule);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H
