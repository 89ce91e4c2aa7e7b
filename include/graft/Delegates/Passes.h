//===- Passes.h - Claiming ops for delegates, and reporting -----*- C++ -*-===//

#ifndef GRAFT_DELEGATES_PASSES_H
#define GRAFT_DELEGATES_PASSES_H

#include "graft/Dialect/Graft/IR/Delegation.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace graft {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Delegates/Passes.h.inc"

} // namespace graft

#endif // GRAFT_DELEGATES_PASSES_H
