//===- Recognizers.h - Composite ops that a model spells out ----*- C++ -*-===//

#ifndef GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_RECOGNIZE_RECOGNIZERS_H
#define GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_RECOGNIZE_RECOGNIZERS_H

#include "graft/Dialect/Graft/IR/Signature.h"

namespace graft {

/// The number that fills a tensor, through broadcasts and reshapes.
std::optional<double> getSplat(mlir::Value tensor);

/// One op that computes what `op` and those before it do, built ahead of it; or
/// null.
mlir::Value recognizeFormula(BinaryOp op);

/// For a linear layer or a matmul whose weight is dequantized from int8: the
/// same by an integer product, built ahead of it; or null.
mlir::Value recognizeIntegerProduct(mlir::Operation *op);

/// For the product of a softmax of masked scores with values: the same by
/// `graft.attention`, built ahead of it; or null.
mlir::Value recognizeAttention(MatmulOp op, const SymbolRanges &ranges);

/// Each changes the op in place, and gives whether it did.
bool recognizeCausalMask(AttentionOp op);
bool recognizeGroupedHeads(AttentionOp op);

} // namespace graft

#endif // GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_RECOGNIZE_RECOGNIZERS_H
