//===- Sources.h - Where a tensor's elements come from ----------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_FUSION_SOURCES_H
#define GRAFT_CODEGEN_FUSION_SOURCES_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// One element of a tensor.
struct Source {
  mlir::Value tensor;
  Shape index;

  /// Its distance from the start of the tensor's memory, in elements.
  IndexExpr getOffset() const;
  bool dependsOnVariable(unsigned id) const;
};

/// Goes back through views and widenings, which leave the element's value.
Source findSource(mlir::Value tensor, llvm::ArrayRef<IndexExpr> index);
/// Also goes through recomputed ops, to the largest tensor that they read.
Source findLargestSource(mlir::Value tensor, llvm::ArrayRef<IndexExpr> index);

using SourceVisitor =
    llvm::function_ref<bool(mlir::Value, llvm::ArrayRef<IndexExpr>)>;
/// Visits the elements that one is computed from, each once, going back through
/// views and pointwise ops for as long as `visit` says so.
void forEachSource(mlir::Value tensor, llvm::ArrayRef<IndexExpr> index,
                   SourceVisitor visit);
/// Also goes into each part of a concatenation, as if the element lay there.
void forEachPart(mlir::Value tensor, llvm::ArrayRef<IndexExpr> index,
                 SourceVisitor visit);

/// The dimension of an index tensor whose position it holds, if there is one.
std::optional<int64_t> findIotaDim(mlir::Value indices);
/// The dimensions of its updates whose position is one of its indices. Updates
/// that differ there cannot meet.
llvm::BitVector findSeparateDims(ScatterOp scatter);

/// The largest source of a tensor, and how it lies in memory.
struct StoredForm {
  mlir::Value source;
  /// Whether neighbours along the tensor's last dimension are so in `source`.
  bool hasContiguousRows;
  /// Likewise for the dimension before.
  bool hasContiguousColumns;
};
StoredForm getStoredForm(mlir::Value tensor);

/// The longest runs along its last dimension in which a matrix has a fixed
/// stride, of those that are a multiple of `unit`. The windows of a
/// convolution, or heads laid side by side, are several runs.
IndexExpr findRun(mlir::Value matrix, int64_t unit = 1);

/// Whether only pointwise ops lie between a tensor and its function's results.
bool isReadPointwise(mlir::Value tensor);

} // namespace graft

#endif // GRAFT_CODEGEN_FUSION_SOURCES_H
