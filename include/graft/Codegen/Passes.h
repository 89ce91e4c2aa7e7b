//===- Passes.h - Fusion and code generation --------------------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_PASSES_H
#define GRAFT_CODEGEN_PASSES_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

/// The nested module, and later the binary, that holds every kernel's code.
inline constexpr llvm::StringLiteral kKernelModule = "kernels";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Codegen/Passes.h.inc"

} // namespace graft

#endif // GRAFT_CODEGEN_PASSES_H
