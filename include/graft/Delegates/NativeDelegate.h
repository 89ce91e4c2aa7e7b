//===- NativeDelegate.h - Talks to a delegate's shared library --*- C++ -*-===//

#ifndef GRAFT_DELEGATES_NATIVEDELEGATE_H
#define GRAFT_DELEGATES_NATIVEDELEGATE_H

#include "graft-c/DelegateCompiler.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

namespace graft {

/// Shows typed ops to a plug-in as the structures of `DelegateCompiler.h`. Use
/// one for a single pass over ops, or a single region.
class NativeDelegate {
public:
  static mlir::FailureOr<const GraftDelegateCompiler *>
  load(DelegateAttr delegate, mlir::Location location);
  /// The half that runs regions, or null.
  static const GraftDelegate *findRuntime(DelegateAttr delegate);
  /// A library with no folder in its name may be one of Graft's own.
  static std::string findFile(DelegateAttr delegate);

  /// With `isMeasured`, the plug-in is told that what it takes will be timed.
  NativeDelegate(const GraftDelegateCompiler &compiler,
                 mlir::func::FuncOp program, bool isMeasured = false)
      : compiler(compiler), program(program), isMeasured(isMeasured),
        ranges(program) {}

  /// Whether the op can be shown to a plug-in at all.
  static bool isTyped(mlir::Operation *op);
  /// The reason for declining, or nothing if the op is taken.
  std::optional<std::string> claim(mlir::Operation *op,
                                   const std::string &target);

  /// Nothing if the plug-in fails, or if some op is not typed.
  std::optional<std::string> serialize(llvm::ArrayRef<mlir::Operation *> region,
                                       mlir::ValueRange constants,
                                       mlir::ValueRange inputs,
                                       mlir::ValueRange outputs);

private:
  GraftValue *describe(mlir::Value value);
  const GraftOp *describe(mlir::Operation *op);
  llvm::ArrayRef<const GraftValue *> describe(mlir::ValueRange list);

  const GraftDelegateCompiler &compiler;
  mlir::func::FuncOp program;
  bool isMeasured;
  SymbolRanges ranges;
  llvm::BumpPtrAllocator memory;
  llvm::DenseMap<mlir::Value, GraftValue *> values;
};

} // namespace graft

#endif // GRAFT_DELEGATES_NATIVEDELEGATE_H
