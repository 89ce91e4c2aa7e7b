//===- IntegerProduct.h - Builds an integer matmul --------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_INTEGERPRODUCT_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_INTEGERPRODUCT_H

#include "graft/Dialect/Graft/Transforms/Formula.h"

namespace graft {

/// A matrix of signed numbers with a row for each output, as the words of a
/// `graft.integer_matmul` hold it.
struct PackedRows {
  /// Each row of `integers` must fill whole words of 4 or 8 `bits` each.
  static PackedRows pack(TensorBuilder &b, mlir::Value integers, int64_t bits);

  /// The numbers at some positions, as i32. No column may be negative.
  Formula gather(TensorBuilder &b, mlir::Value rows, mlir::Value columns,
                 bool wrap) const;
  /// What takes the bias off again, for groups along the last dimension of the
  /// other factor.
  mlir::Value getOffsets(TensorBuilder &b, mlir::Value groups) const;
  /// Int8 `[m, k]` times the transpose of this matrix. The offsets are `[m,
  /// g]`. The scales are `[m, g]` and `[n, g]`, and may be null.
  mlir::Value multiply(TensorBuilder &b, mlir::Value lhs, mlir::Value offsets,
                       mlir::Value lhsScales, mlir::Value ownScales) const;

  /// What is added to each number to make it unsigned.
  int64_t getBias() const { return int64_t{1} << (bits - 1); }

  mlir::Value words;
  int64_t bits = 8;
};

/// Adds zeros to the last dimension, whose size is fixed, up to a multiple.
mlir::Value padToMultiple(TensorBuilder &b, mlir::Value tensor, int64_t unit);
/// Makes the last dimension two, of which the second has `size` elements.
mlir::Value splitGroups(TensorBuilder &b, mlir::Value tensor, int64_t size);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_INTEGERPRODUCT_H
