//===- FrozenValues.h - What is computed only once --------------*- C++ -*-===//

#ifndef GRAFT_ANALYSIS_FROZENVALUES_H
#define GRAFT_ANALYSIS_FROZENVALUES_H

#include "graft/Dialect/Graft/IR/Signature.h"

namespace graft {

/// The frozen inputs of a program, and the tensors that follow from those alone
/// and so can be computed by the initializer. It knows typed ops and launches.
///
/// An index check is left to the call, which is when eager PyTorch would raise.
/// So is whatever has a symbol, or gives memory that a call writes or returns.
class FrozenValues {
public:
  /// Without the table of kernels, no launch counts.
  explicit FrozenValues(mlir::func::FuncOp program,
                        const mlir::SymbolTable *kernels = nullptr);

  bool contains(mlir::Value value) const { return values.contains(value); }

private:
  llvm::DenseSet<mlir::Value> values;
};

} // namespace graft

#endif // GRAFT_ANALYSIS_FROZENVALUES_H
