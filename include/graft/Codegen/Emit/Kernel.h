//===- Kernel.h - What emitters need to know of a kernel --------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_KERNEL_H
#define GRAFT_CODEGEN_EMIT_KERNEL_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace graft {

/// A running f32 sum drifts, so a product whose depth may exceed the first of
/// these adds up blocks of the second.
inline constexpr int64_t kMaxUnblockedDepth = 8192, kDepthBlock = 1024;

/// A function that `graft-fuse` made.
struct Kernel {
  explicit Kernel(mlir::func::FuncOp function);

  mlir::Location getLoc() const { return function->getLoc(); }
  /// Its inputs, its result, and a status word if it checks indices.
  unsigned getNumPointers() const;
  /// A rough count of the scalar operations that it performs.
  IndexExpr estimateWork() const;

  mutable mlir::func::FuncOp function;
  SymbolRanges ranges;
  Emitter emitter;
  mlir::Value result;
  /// The op that demands its emitter; null in a loop or row kernel.
  mlir::Operation *dominant = nullptr;
  /// The extents of its reductions along rows.
  Shape rowExtents;
  bool hasColumnReduction = false;
  bool checksIndices = false;
  /// Whether it is a scatter whose updates may meet, so must go one at a time.
  bool accumulates = false;
  /// Whether it is a scatter whose updates to one place must keep their order.
  bool isOrdered = false;
  llvm::SmallVector<unsigned> symbols;
};

/// The loops of a loop, row or scatter kernel, as rows and columns.
class RowsAndColumns {
public:
  /// Columns span as many inner dimensions as leave every access regular.
  explicit RowsAndColumns(const Kernel &kernel);

  IndexExpr getRows() const;
  IndexExpr getColumns() const;
  /// The dimension that is innermost in memory. There must be one.
  int64_t getInnermost() const { return order.back(); }
  Shape getIndex(const IndexExpr &row, const IndexExpr &column) const;

private:
  /// The dimensions from outermost to innermost in memory, and their sizes.
  llvm::SmallVector<int64_t> order;
  Shape sizes;
  size_t rowRank = 0;
};

/// Whether the op lies in a function that a delegate runs.
bool isDelegated(mlir::Operation *op);

/// How an emitted kernel is launched.
struct LaunchShape {
  IndexExpr tasks;
  unsigned threads = 0, sharedBytes = 0;
};

/// Calls `emit` on each kernel of a module, and leaves a declaration of it that
/// says how to launch it. Fails if a kernel is not as `graft-fuse` makes them.
mlir::LogicalResult
emitKernels(mlir::ModuleOp module,
            llvm::function_ref<LaunchShape(const Kernel &)> emit);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_KERNEL_H
