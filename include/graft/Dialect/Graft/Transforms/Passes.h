//===- Passes.h - Passes on the graft dialect -------------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_TRANSFORMS_PASSES_H
#define GRAFT_DIALECT_GRAFT_TRANSFORMS_PASSES_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"

/// Does what `graft-guard-views` does, unless that has run.
void guardViews(mlir::func::FuncOp program);

/// The operators that `graft-legalize-aten` has a rule for, sorted.
llvm::SmallVector<llvm::StringRef> getLegalizableOperators();

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_TRANSFORMS_PASSES_H
