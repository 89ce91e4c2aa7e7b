//===- Plan.h - The plan dialect and its passes -----------------*- C++ -*-===//

#ifndef GRAFT_DIALECT_PLAN_PLAN_H
#define GRAFT_DIALECT_PLAN_PLAN_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/Pass/Pass.h"

#include "graft/Dialect/Plan/PlanDialect.h.inc"
#include "graft/Dialect/Plan/PlanEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "graft/Dialect/Plan/PlanTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "graft/Dialect/Plan/PlanAttrs.h.inc"

namespace graft::plan {
bool isCondition(mlir::Type type);
bool isCount(mlir::Type type);
} // namespace graft::plan

#define GET_OP_CLASSES
#include "graft/Dialect/Plan/PlanOps.h.inc"

namespace graft::plan {

/// On the declaration that an emitter leaves of a kernel: its `#plan.kernel`.
inline constexpr llvm::StringLiteral kKernelConfig = "plan.kernel";

/// On the declaration of a kernel that only moves the elements of its input:
/// the views that give the input back, each a name and a list of integers.
inline constexpr llvm::StringLiteral kInverse = "plan.inverse";

/// On a `graft.launch` that shares a launch: the name of the kernel that runs
/// it. The first of those has their number, and the others a mark.
inline constexpr llvm::StringLiteral kBatch = "plan.batch",
                                     kBatchSize = "plan.batch_size",
                                     kJoined = "plan.joined";
/// On a `graft.launch`: the number of the sweep that it is a member of.
inline constexpr llvm::StringLiteral kSweep = "plan.sweep";
/// On each of those, if one block runs them in order: its threads.
inline constexpr llvm::StringLiteral kChained = "plan.chained";

/// On the module of kernels: the architecture that they were emitted for.
inline constexpr llvm::StringLiteral kArch = "plan.arch";

Shape getStrides(BufferType buffer);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "graft/Dialect/Plan/Passes.h.inc"

} // namespace graft::plan

#endif // GRAFT_DIALECT_PLAN_PLAN_H
