//===- KernelPair.h - Whether two kernels can be one ------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_FUSION_KERNELPAIR_H
#define GRAFT_LIB_CODEGEN_FUSION_KERNELPAIR_H

#include "graft/Codegen/Emit/Kernel.h"

namespace graft {

/// A launch whose kernel no other launch has.
struct Member {
  mutable LaunchOp launch;
  const Kernel &kernel;
};

/// Two launches, of which the second may read results of the first. In one
/// kernel it would compute those again where it reads them.
class KernelPair {
public:
  KernelPair(const Member &first, const Member &second);

  /// Whether the second reads a result of the first, or both a large input.
  bool sharesData() const;
  /// Says why they cannot be one kernel, or nothing.
  llvm::StringRef whyApart() const;
  /// Whether the second, which may be a scatter, can reduce the rows of the
  /// first where it reads them: at most `share` for each of its elements.
  bool canMoveRows(int64_t share) const;
  /// Replaces both with one launch before `place`. `movesRows` says that
  /// `canMoveRows` is what allows it.
  LaunchOp merge(mlir::Operation *place, mlir::SymbolTable &symbols,
                 bool movesRows) const;

private:
  const Kernel &getLeader() const;
  llvm::StringRef checkEpilogue() const;
  llvm::StringRef checkLoops() const;
  llvm::StringRef checkRows() const;
  llvm::StringRef checkReads(const IndexExpr &rows) const;

  Member first, second;
  /// For an argument of the second kernel, the first's result that it is.
  llvm::SmallMapVector<mlir::Value, mlir::Value, 2> links;
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_FUSION_KERNELPAIR_H
