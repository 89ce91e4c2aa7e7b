//===- GpuEmitter.h - Emitters of CUDA kernels ------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H
#define GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H

#include "graft/Codegen/Emit/ElementEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace graft {

inline constexpr unsigned kWarpSize = 32, kBlockThreads = 128;
/// So many blocks give every multiprocessor of a big GPU work.
inline constexpr int64_t kEnoughBlocks = 128;
/// The bytes of the widest access.
inline constexpr unsigned kVectorBytes = 16;

/// What emitters may rely on. A later GPU can run the PTX of an earlier one.
struct GpuFeatures {
  explicit GpuFeatures(llvm::StringRef arch)
      : hasAmpereInstructions(arch != "sm_75"),
        sharedBytes(int64_t{hasAmpereInstructions ? 99 : 64} << 10) {}

  /// `mma.sync` in the shapes that are used here, and `cp.async`.
  bool hasAmpereInstructions;
  int64_t sharedBytes;
};

/// Writes a `gpu.func` for a grid and blocks of one dimension.
class GpuEmitter : public ElementEmitter {
public:
  GpuEmitter(const Kernel &kernel, const GpuFeatures &features,
             mlir::gpu::GPUModuleOp module);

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

  /// The elements, up to 16 bytes, that can be accessed at once along `extent`.
  static unsigned getVectorWidth(mlir::Type element, const IndexExpr &extent);
  /// Likewise for the kernel's largest argument or result.
  unsigned getVectorWidth(const IndexExpr &extent) const;
  int64_t getHint(const IndexExpr &size) const {
    return kernel.ranges.getHint(size);
  }

  const GpuFeatures &features;
  LaunchShape launchShape;
  IndexExpr thread;

private:
  mlir::gpu::GPUFuncOp function;
  int64_t sharedEnd = 0;
};

void emitGpuLoop(GpuEmitter &b);
/// These give false, and emit nothing, for a loop kernel that they do not suit.
bool emitGpuColumns(GpuEmitter &b);
bool emitGpuTranspose(GpuEmitter &b);
void emitGpuRows(GpuEmitter &b);
void emitGpuMatmul(GpuEmitter &b);
void emitGpuTiledAttention(GpuEmitter &b);
void emitGpuThinAttention(GpuEmitter &b);
void emitGpuScan(GpuEmitter &b);
void emitGpuSort(GpuEmitter &b);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_GPUEMITTER_H
