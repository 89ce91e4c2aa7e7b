//===- TensorBuilder.h - Builds typed ops with inferred types ---*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_TENSORBUILDER_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_TENSORBUILDER_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/IR/Builders.h"

namespace graft {

/// Builds typed ops before a given op, at its location. Elementwise operands
/// are broadcast as PyTorch does, and a view or cast that changes nothing is
/// left out. Shapes that do not fit give ops that fail to verify.
class TensorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Type = mlir::Type;
  using Sizes = llvm::ArrayRef<IndexExpr>;

  explicit TensorBuilder(mlir::Operation *before)
      : ImplicitLocOpBuilder(before->getLoc(), before) {}

  /// `value` is any number or a `#graft.size`, and is converted to `element`.
  Value full(Sizes shape, Type element, mlir::Attribute value);
  Value full(Sizes shape, Type element, double value);
  Value size(const IndexExpr &value, Type element);
  Value iota(Sizes shape, int64_t dim);

  Value unary(UnaryKind kind, Value input);
  Value binary(BinaryKind kind, Value lhs, Value rhs);
  Value binary(BinaryKind kind, Value lhs, double rhs);
  Value compare(Predicate predicate, Value lhs, Value rhs);
  Value compare(Predicate predicate, Value lhs, double rhs);
  Value select(Value condition, Value onTrue, Value onFalse);
  Value convert(Value input, Type element);
  /// Converts half types to f32.
  Value widen(Value input);

  Value reshape(Value input, Sizes shape);
  Value unsqueeze(Value input, int64_t dim);
  Value permute(Value input, llvm::ArrayRef<int64_t> order);
  /// Negative dimensions count from the end.
  Value transpose(Value input, int64_t first = -2, int64_t second = -1);
  Value broadcast(Value input, Sizes shape);
  Value slice(Value input, int64_t dim, const IndexExpr &start,
              const IndexExpr &count, int64_t step = 1);
  Value concat(llvm::ArrayRef<Value> inputs, int64_t dim);
  /// A negative width cuts elements off. `filler` has rank zero.
  Value pad(Value input, int64_t dim, const IndexExpr &before,
            const IndexExpr &after, Value filler);
  /// Repeats each position of a dimension `count` times in a row.
  Value repeatEach(Value input, int64_t dim, const IndexExpr &count);

  /// The indices are broadcast together, and with `updates`.
  Value gather(Value source, llvm::ArrayRef<Value> indices, bool wrap = false);
  Value scatter(Value updates, Value target, llvm::ArrayRef<Value> indices,
                std::optional<BinaryKind> combiner = {}, bool wrap = false);

  /// Leaves a size of one in place of each dimension reduced.
  Value reduceKeeping(BinaryKind kind, Value input,
                      llvm::ArrayRef<int64_t> dims);
  Value reduce(BinaryKind kind, Value input, llvm::ArrayRef<int64_t> dims);
  Value scan(BinaryKind kind, Value input, int64_t dim);
  Value meanKeeping(Value input, llvm::ArrayRef<int64_t> dims);
  /// The mean that a variance is taken around, in the compute type. That of
  /// equal elements is exact, since a norm would scale the least error up.
  Value centreKeeping(Value input, llvm::ArrayRef<int64_t> dims);
  Value matmul(Value lhs, Value rhs);
  /// `bias` may be null.
  Value linear(Value input, Value weight, Value bias);
};

inline int64_t getRank(mlir::Value tensor) {
  return llvm::cast<mlir::ShapedType>(tensor.getType()).getRank();
}

/// The shape that the tensors broadcast to, if they do.
Shape getBroadcastShape(llvm::ArrayRef<mlir::Value> tensors);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_TENSORBUILDER_H
