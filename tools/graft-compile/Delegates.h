//===- Delegates.h - The delegates that the command line names --*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_COMPILE_DELEGATES_H
#define GRAFT_TOOLS_GRAFT_COMPILE_DELEGATES_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace graft {

/// Replaces the native delegates of each program with those that the values of
/// `--delegate` describe, if there are any. They own written buffers only with
/// `freeze`. Gives a text that stands for them in the cache's key.
llvm::Expected<std::string> applyDelegates(mlir::ModuleOp module,
                                           llvm::ArrayRef<std::string> flags,
                                           bool freeze);

} // namespace graft

#endif // GRAFT_TOOLS_GRAFT_COMPILE_DELEGATES_H
