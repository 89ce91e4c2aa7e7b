//===- Verdicts.h - What delegates have said of an op -----------*- C++ -*-===//

#ifndef GRAFT_DELEGATES_VERDICTS_H
#define GRAFT_DELEGATES_VERDICTS_H

#include "mlir/IR/Operation.h"

namespace graft {

/// Unit if the delegate would take the op, or its reason not to. Null if it has
/// not been asked.
mlir::Attribute getVerdict(mlir::Operation *op, llvm::StringRef delegate);
/// Gives the op to the delegate if the reason is empty, and else to no one.
void decideClaim(mlir::Operation *op, llvm::StringRef delegate,
                 llvm::StringRef reason);

} // namespace graft

#endif // GRAFT_DELEGATES_VERDICTS_H
