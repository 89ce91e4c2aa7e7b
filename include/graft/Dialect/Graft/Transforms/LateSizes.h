//===- LateSizes.h - The ops that bind sizes from data ----------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_LATESIZES_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_LATESIZES_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "llvm/ADT/MapVector.h"

namespace graft {

/// A symbol that no input binds takes its value from the first result of a
/// delegate's op that has it. Whatever mentions the symbol depends on that
/// result, though it need not use it.
class LateSizes {
public:
  explicit LateSizes(mlir::Block &block);

  bool isBinder(mlir::Operation *op) const;
  auto getBinders() const { return llvm::make_second_range(binders); }
  /// The results of other ops of the block that bind the symbols which `op`
  /// mentions at any depth.
  llvm::SmallVector<mlir::Value> getBinders(mlir::Operation *op) const;

private:
  llvm::MapVector<unsigned, mlir::Value> binders;
};

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_LATESIZES_H
