//===- NativeDelegate.h - Talks to a delegate's shared library --*- C++ -*-===//

#ifndef GRAFT_DELEGATES_NATIVEDELEGATE_H
#define GRAFT_DELEGATES_NATIVEDELEGATE_H

#include "graft-c/DelegateCompiler.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

#include "llvm/Support/Error.h"

#include <deque>

namespace graft {

/// What a library's optional exports add.
struct DelegateExtensions {
  bool has(GraftCapability capability) const {
    return capabilities & capability;
  }

  uint32_t capabilities = 0;
  decltype(&graftGetDelegateError) getError = nullptr;
};

/// The error's text after a colon, or nothing if it has none.
std::string formatCause(llvm::Error error);

/// Shows ops to a plug-in as the structures of `DelegateCompiler.h`. Use one
/// for a single pass over ops, or a single region.
class NativeDelegate {
public:
  static mlir::FailureOr<const GraftDelegateCompiler *>
  load(DelegateAttr delegate, mlir::Location location);
  /// Hands the library its `GraftQueries`, as `load` also does.
  static DelegateExtensions connect(DelegateAttr delegate);
  /// The half that runs regions, or null.
  static const GraftDelegate *findRuntime(DelegateAttr delegate);
  /// A library with no folder in its name may be one of Graft's own.
  static std::string findFile(DelegateAttr delegate);

  /// With `isMeasured`, the plug-in is told that what it takes will be timed.
  NativeDelegate(const GraftDelegateCompiler &compiler,
                 mlir::func::FuncOp program, bool isMeasured = false)
      : compiler(compiler), program(program), isMeasured(isMeasured),
        ranges(program) {}
  NativeDelegate(const GraftDelegateCompiler &compiler,
                 mlir::func::FuncOp program, DelegateExtensions extensions)
      : compiler(compiler), program(program), extensions(extensions),
        ranges(program) {}
  NativeDelegate(const NativeDelegate &) = delete;

  /// Whether any plug-in can be shown the op. `withSizes` also admits one with
  /// an attribute that depends on a size symbol.
  static bool isTyped(mlir::Operation *op, bool withSizes = false);
  /// Whether this plug-in can.
  bool canShow(mlir::Operation *op) const;
  /// The reason for declining, or nothing if the op is taken.
  std::optional<std::string> claim(mlir::Operation *op,
                                   const std::string &target);

  /// Gives the payload of some ops of the program.
  llvm::Expected<std::string> serialize(llvm::ArrayRef<mlir::Operation *> ops,
                                        mlir::ValueRange constants,
                                        mlir::ValueRange inputs,
                                        mlir::ValueRange outputs);
  /// Gives the payload of an outlined region.
  llvm::Expected<std::string> serialize(mlir::func::CallOp call,
                                        mlir::func::FuncOp region);
  /// What the plug-in asked for while it serialized.
  const Shape &getRequestedSizes() const { return requested; }

private:
  /// A query finds its answer behind the pointer that the plug-in was given.
  struct Queries;
  struct ShownValue : GraftValue {
    NativeDelegate *owner;
    mlir::Value value;
  };
  struct ShownOp : GraftOp {
    NativeDelegate *owner;
    mlir::Operation *op;
    std::optional<llvm::ArrayRef<GraftArgument>> arguments;
  };
  struct ShownRegion : GraftRegion {
    NativeDelegate *owner;
  };
  struct ShownSize : GraftSize {
    IndexExpr expr;
  };

  const char *save(const llvm::Twine &text);
  /// The program's value that a value of the region stands for.
  mlir::Value getOuter(mlir::Value value) const;
  /// The size that an `i64` holds, if that is known.
  SizeAttr findSize(mlir::Value value) const;
  GraftValue *describe(mlir::Value value);
  const GraftOp *describe(mlir::Operation *op);
  llvm::ArrayRef<const GraftValue *> describe(mlir::ValueRange list);

  const GraftDelegateCompiler &compiler;
  mlir::func::FuncOp program;
  DelegateExtensions extensions;
  bool isMeasured = false;
  SymbolRanges ranges;
  /// The call of the region that is being serialized, if it is outlined.
  mlir::func::CallOp call;
  mlir::func::FuncOp callee;
  llvm::BumpPtrAllocator memory;
  llvm::DenseMap<mlir::Value, GraftValue *> values;
  std::deque<ShownSize> sizes;
  Shape requested;
};

} // namespace graft

#endif // GRAFT_DELEGATES_NATIVEDELEGATE_H
