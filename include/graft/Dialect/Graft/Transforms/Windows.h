//===- Windows.h - The windows that slide over a tensor ---------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_WINDOWS_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_WINDOWS_H

#include "graft/Dialect/Graft/Transforms/Formula.h"

namespace graft {

/// The windows of a convolution or a pooling over the last dimensions of a
/// tensor. Together they have the shape `[leading..., kernel..., result...]`.
struct Windows {
  Shape input, kernel, result;
  llvm::SmallVector<int64_t> stride, padding, dilation;
  /// Whether a last window may overhang the padding.
  bool overhangs = false;

  int64_t getSpatialRank() const { return static_cast<int64_t>(kernel.size()); }
  int64_t getLeadingRank() const {
    return static_cast<int64_t>(input.size()) - getSpatialRank();
  }
  Shape getShape() const;
  llvm::SmallVector<int64_t> getKernelDims() const;

  /// Where each element lies along one spatial dimension of the padded input.
  Formula getPosition(TensorBuilder &b, int64_t dim) const;
  /// The elements of every window, with `filler` for the padding.
  mlir::Value read(TensorBuilder &b, mlir::Value tensor,
                   mlir::Value filler) const;
  /// Combines the elements of each window. `neutral` changes no outcome.
  mlir::Value reduce(TensorBuilder &b, BinaryKind kind, mlir::Value tensor,
                     mlir::Value neutral) const;
  /// The reverse of reading: a tensor of the input's shape, to which each
  /// element of `updates` is added where it would be read.
  mlir::Value accumulate(TensorBuilder &b, mlir::Value updates) const;

private:
  int64_t getPaddingAfter(int64_t dim) const {
    return padding[dim] + (overhangs ? stride[dim] - 1 : 0);
  }
  llvm::SmallVector<mlir::Value> getIndices(TensorBuilder &b) const;
};

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_WINDOWS_H
