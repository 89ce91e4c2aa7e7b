//===- CpuEmitter.h - Emitters of CPU kernels -------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_CPUEMITTER_H
#define GRAFT_LIB_CODEGEN_CPU_CPUEMITTER_H

#include "Processor.h"
#include "graft/Codegen/Emit/ElementEmitter.h"

namespace graft {

/// Writes `void kernel(const int64_t *parameters, int64_t begin, int64_t end)`,
/// which runs the tasks from `begin` to `end`.
class CpuEmitter : public ElementEmitter {
public:
  CpuEmitter(const Kernel &kernel, const Processor &processor,
             mlir::ModuleOp module);

  /// Runs `body` for the caller's share of the points of `space`, and gives the
  /// number of them all.
  IndexExpr forEachTask(llvm::ArrayRef<IndexExpr> space,
                        llvm::function_ref<void(Shape)> body);
  /// Runs over `[0, extent)` in vectors, the last of them masked.
  Values loopVectors(const IndexExpr &extent, unsigned width,
                     mlir::ValueRange inits, LoopBody body);
  void forEachVector(const IndexExpr &extent, unsigned width,
                     llvm::function_ref<void(const IndexExpr &)> body);
  /// The size of block `block` when `extent` is cut into blocks of `size`.
  IndexExpr getBlockSize(const IndexExpr &block, int64_t size,
                         const IndexExpr &extent);
  /// An array on the stack.
  Memory allocate(mlir::Type element, int64_t count);

  /// A block of a product that stays in registers: row-major accumulators, and
  /// the operands at each step. `left` is uniform and `right` is a vector.
  struct Tile {
    unsigned rows, vectors;
    llvm::function_ref<Value(unsigned row, const IndexExpr &step)> left;
    llvm::function_ref<Value(unsigned vector, const IndexExpr &step)> right;
    /// Called once in every `kUnroll` steps.
    llvm::function_ref<void(const IndexExpr &step)> prefetch = nullptr;
  };
  static constexpr int64_t kUnroll = 4;
  Values multiply(const Tile &tile, const IndexExpr &depth,
                  mlir::ValueRange accumulators);

  const Processor &processor;

private:
  mlir::Block *entry;
};

/// Each gives its number of tasks.
IndexExpr emitCpuLoops(CpuEmitter &b);
IndexExpr emitCpuMatmul(CpuEmitter &b);
IndexExpr emitCpuAttention(CpuEmitter &b);
IndexExpr emitCpuScan(CpuEmitter &b);
IndexExpr emitCpuSort(CpuEmitter &b);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_CPUEMITTER_H
