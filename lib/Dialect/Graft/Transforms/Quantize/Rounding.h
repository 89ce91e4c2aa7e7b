//===- Rounding.h - Weights and inputs of integer products ------*- C++ -*-===//

#ifndef GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_QUANTIZE_ROUNDING_H
#define GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_QUANTIZE_ROUNDING_H

#include "graft/Dialect/Graft/Transforms/IntegerProduct.h"

namespace graft {

/// Int8 numbers `[..., k]`, with an offset and a scale for each of their
/// groups.
struct RoundedInput {
  mlir::Value integers, offsets, scales;
};

/// A weight is its integer, times its scale, times its input channel's factor,
/// plus that channel's centre. Channels are padded to whole groups.
class RoundedWeights {
public:
  using Value = mlir::Value;

  /// `weights` is f32, `[outputs, taps, channels]`. `bits` is 8 or 4.
  RoundedWeights(TensorBuilder &b, Value weights, int64_t bits);

  /// `input` is f32, with its channels last.
  RoundedInput roundInput(TensorBuilder &b, Value input) const;
  /// `rows` has the groups of all taps in each row. `input` is the matrix that
  /// was rounded, and is needed only if there is one tap.
  Value multiply(TensorBuilder &b, const RoundedInput &rows, Value input) const;
  /// The weights at some positions, if there is one tap.
  Value gather(TensorBuilder &b, Value rows, Value columns, bool wrap) const;

private:
  int64_t group;
  PackedRows packed;
  /// With 8 bits there is one scale for each output. `centres` may be null.
  Value scales, factors, centres;
};

/// Rounds each row so that its greatest magnitude is 127. Gives the integers,
/// and the scales as a column.
std::pair<mlir::Value, mlir::Value> roundRows(const Formula &rows,
                                              TensorBuilder &b);

/// The rows again, computed from 4 bits for each element and a scale for
/// each 32.
mlir::Value storeAsNibbles(TensorBuilder &b, const Formula &rows);

} // namespace graft

#endif // GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_QUANTIZE_ROUNDING_H
