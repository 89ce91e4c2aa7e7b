//===- Scopes.h - The module and source line of an op -----------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_SCOPES_H
#define GRAFT_DIALECT_GRAFT_IR_SCOPES_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "llvm/ADT/SetVector.h"

namespace graft {

/// The module calls that a location names, in order. A fused location, such as
/// a kernel's, may name several.
llvm::SetVector<ModuleAttr> getScopes(mlir::Location location);

/// The first of them, or null.
ModuleAttr getScope(mlir::Location location);

/// `model.py:41: in layers[3].attn`, or as much of that as is known.
std::string describeLocation(mlir::Location location);

/// Starts an error at an op's source line, prefixed with its module.
mlir::InFlightDiagnostic emitErrorInScope(mlir::Location location);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_SCOPES_H
