//===- Quantizer.h - Rewrites ops to read integer weights -------*- C++ -*-===//

#ifndef GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_QUANTIZE_QUANTIZER_H
#define GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_QUANTIZE_QUANTIZER_H

#include "Rounding.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace graft {

enum class Scheme : uint8_t { None, Int8, W8A8, Int4 };

class Quantizer {
public:
  using Value = mlir::Value;
  using Operation = mlir::Operation;

  explicit Quantizer(mlir::func::FuncOp program) : program(program) {}

  /// Takes the ops in their order, before any is rewritten. Gives whether this
  /// one has a weight that the scheme quantizes.
  bool add(Operation *op, Scheme scheme);
  /// Gives the users of each such op its replacement.
  void rewrite();

private:
  /// A frozen argument, and the dimension that numbers its outputs.
  struct Weight {
    mlir::BlockArgument argument;
    unsigned outputDim = 0;
  };
  /// Ops that become one: a gather, a convolution, or products of one input.
  struct Layer {
    Scheme scheme;
    llvm::SmallVector<Operation *> ops;
    llvm::SmallVector<Weight> weights;
  };
  using Key = llvm::SmallVector<unsigned>;

  static Weight findWeight(Operation *op, Scheme scheme);
  static Key getKey(const Layer &layer);
  TensorBuilder buildAtStart(const Layer &layer);
  std::pair<Value, Value> getInt8(const Layer &layer);
  const RoundedWeights &getRounded(const Layer &layer);
  Value gather(const Layer &layer);
  Value convolve(const Layer &layer);
  Value multiplyGroups(const Layer &layer);
  void multiply(const Layer &layer);

  mlir::func::FuncOp program;
  llvm::SmallVector<Layer> layers;
  /// The layer of the products with a block, an input, a depth and a scheme.
  llvm::DenseMap<std::tuple<mlir::Block *, Value, int64_t, unsigned>, size_t>
      siblings;
  /// A tied weight is rounded once.
  std::map<Key, std::pair<Value, Value>> int8;
  std::map<Key, RoundedWeights> rounded;
};

} // namespace graft

#endif // GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_QUANTIZE_QUANTIZER_H
