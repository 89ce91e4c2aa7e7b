//===- Stages.h - A module's target, and how far it has come ----*- C++ -*-===//

#ifndef GRAFT_CODEGEN_STAGES_H
#define GRAFT_CODEGEN_STAGES_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace graft {

inline constexpr llvm::StringLiteral kCpuTarget = "cpu", kCudaTarget = "cuda",
                                     kSimulatorTarget = "cuda-sim";

/// The recorded target, or nothing.
llvm::StringRef getTarget(mlir::ModuleOp module);
/// Whether the module around an op records one of the GPU targets.
bool isForGpu(mlir::Operation *op);
/// `given` unless that is empty, else the architecture that the module around
/// `op` records for that kind of target, else the default.
std::string getArch(mlir::Operation *op, llvm::StringRef target,
                    llvm::StringRef given);
/// Records a target. Changing from CPU to CUDA or back gets a warning, or an
/// error once schedules are chosen.
mlir::LogicalResult setTarget(mlir::ModuleOp module, llvm::StringRef target,
                              llvm::StringRef arch);

std::optional<Stage> getStage(mlir::ModuleOp module);
void setStage(mlir::ModuleOp module, Stage stage);
/// Checks the contract that `graft-verify-stage` describes, but for whether
/// schedules suit their kernels.
mlir::LogicalResult verifyStage(mlir::ModuleOp module, Stage stage);

llvm::SmallVector<mlir::func::FuncOp> getKernels(mlir::ModuleOp module);

/// Runs a pass that forms kernels on each entry point, and records its stage.
/// Once destinations are assigned, such a pass has nothing left to do.
mlir::LogicalResult
formKernels(mlir::ModuleOp module, llvm::StringRef pass, Stage stage,
            llvm::function_ref<mlir::LogicalResult(mlir::func::FuncOp,
                                                   mlir::SymbolTable &)>
                run);

/// Checks that a pass which schedules or emits kernels can run, and records its
/// target.
mlir::LogicalResult prepareToSchedule(mlir::ModuleOp module,
                                      llvm::StringRef pass,
                                      llvm::StringRef target,
                                      llvm::StringRef arch);

} // namespace graft

#endif // GRAFT_CODEGEN_STAGES_H
