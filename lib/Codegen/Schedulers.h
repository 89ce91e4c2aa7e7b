//===- Schedulers.h - The scheduler of each target --------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_SCHEDULERS_H
#define GRAFT_LIB_CODEGEN_SCHEDULERS_H

#include "graft/Codegen/Emit/EmitKernels.h"

namespace graft {

/// Each reports an unknown architecture, and gives null.
std::unique_ptr<Scheduler> createCpuScheduler(llvm::StringRef arch,
                                              mlir::Location location);
std::unique_ptr<Scheduler> createGpuScheduler(llvm::StringRef arch,
                                              mlir::Location location);

/// Runs the scheduler of the target that the module records.
mlir::LogicalResult scheduleForTarget(mlir::ModuleOp module);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_SCHEDULERS_H
