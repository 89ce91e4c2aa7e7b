//===- Kernel.h - What emitters need to know of a kernel --------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_KERNEL_H
#define GRAFT_CODEGEN_EMIT_KERNEL_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace graft {

/// A running f32 sum drifts, so a product whose depth may exceed the first of
/// these adds up blocks of the second.
inline constexpr int64_t kMaxUnblockedDepth = 8192, kDepthBlock = 1024;

/// Checks that a function is a kernel that the emitters can take, once it has
/// given its generics their constants back.
mlir::LogicalResult verifyKernel(mlir::func::FuncOp function);

/// A function that `verifyKernel` accepts.
struct Kernel {
  explicit Kernel(mlir::func::FuncOp function);

  mlir::Location getLoc() const { return function->getLoc(); }
  /// Its inputs, its results, and a status word if it checks indices.
  unsigned getNumPointers() const;
  /// A rough count of the scalar operations that it performs.
  IndexExpr estimateWork() const;
  /// Whether a loop over its elements computes it. A convolution's sum must be
  /// short enough not to drift.
  bool goesByElement() const;
  /// The tensors that its loops run over: a scatter's updates and indices, or
  /// else its results.
  llvm::SmallVector<mlir::Value> getLoopTensors() const;
  /// The numbers of the results that are stored in the same steps as `lead`.
  llvm::SmallVector<unsigned> getCompanions(unsigned lead) const;
  /// The element of such a result that is stored with `index` of `lead`.
  Shape getCompanionIndex(unsigned result, unsigned lead,
                          llvm::ArrayRef<IndexExpr> index) const;
  /// Whether no read for these results divides `variable`, of `index`.
  bool readsRegularly(llvm::ArrayRef<IndexExpr> index, unsigned variable,
                      unsigned lead = 0) const;
  /// Whether no store does.
  bool storesRegularly(llvm::ArrayRef<IndexExpr> index, unsigned variable,
                       unsigned lead = 0) const;
  /// The first of each set of companions. Only row and attention kernels have
  /// several.
  llvm::SmallVector<unsigned> getLeads() const;

  mutable mlir::func::FuncOp function;
  SymbolRanges ranges;
  Emitter emitter;
  llvm::SmallVector<mlir::Value> results;
  /// The op that demands its emitter; null in a loop or row kernel.
  mlir::Operation *dominant = nullptr;
  /// For each result of an epilogue, the dominant op's that it follows from.
  llvm::SmallVector<mlir::Value> sources;
  /// How many rows a row kernel has. Each result's first sizes multiply to it.
  /// In a scatter that reduces along rows, each update is one.
  IndexExpr rows;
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

/// The most leading sizes that multiply to `rows`.
std::optional<size_t> findRowRank(llvm::ArrayRef<IndexExpr> shape,
                                  const IndexExpr &rows);

/// Where the element at `index` of `source` lands in each value that follows
/// from it through pointwise ops and invertible views.
llvm::DenseMap<mlir::Value, Shape>
traceEpilogue(mlir::Value source, llvm::ArrayRef<IndexExpr> index);

/// The loops that store a result and its companions, as rows and columns.
class RowsAndColumns {
public:
  /// Columns span as many inner dimensions as leave every access regular.
  explicit RowsAndColumns(const Kernel &kernel, unsigned lead = 0);

  IndexExpr getRows() const;
  IndexExpr getColumns() const;
  /// The dimension that is innermost in memory. There must be one.
  int64_t getInnermost() const { return order.back(); }
  /// The dimensions from outermost to innermost in memory.
  llvm::ArrayRef<int64_t> getOrder() const { return order; }
  Shape getIndex(const IndexExpr &row, const IndexExpr &column) const;

private:
  llvm::SmallVector<int64_t> order;
  /// In that order.
  Shape sizes;
  size_t rowRank = 0;
};

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_KERNEL_H
