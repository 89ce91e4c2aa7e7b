//===- Passes.h - Conversions to and from the graft dialect -----*- C++ -*-===//

#ifndef GRAFT_CONVERSION_PASSES_H
#define GRAFT_CONVERSION_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Conversion/Passes.h.inc"

/// Does to any function what `convert-graft-to-linalg` does to a program.
mlir::LogicalResult convertToLinalg(mlir::func::FuncOp function);

} // namespace graft

#endif // GRAFT_CONVERSION_PASSES_H
