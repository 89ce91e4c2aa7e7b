//===- EmitKernels.h - Schedules and emits all kernels ----------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_EMITKERNELS_H
#define GRAFT_CODEGEN_EMIT_EMITKERNELS_H

#include "graft/Codegen/Emit/Kernel.h"

namespace graft {

/// What one target knows of schedules. A convolution that runs as a GEMM is
/// shown to it as a matmul kernel.
class Scheduler {
public:
  virtual ~Scheduler() = default;

  /// Reports an op that no emitter of the target takes.
  virtual mlir::LogicalResult checkOps(const Kernel &kernel) const = 0;
  virtual mlir::Attribute choose(const Kernel &kernel) const = 0;
  /// Says why the kernel cannot have the schedule, or nothing.
  virtual std::string check(const Kernel &kernel,
                            mlir::Attribute schedule) const = 0;
};

/// Gives each kernel that lacks one a schedule, and checks them all.
mlir::LogicalResult scheduleKernels(mlir::ModuleOp module,
                                    const Scheduler &scheduler);

/// Says in remarks why a loop of that width is not vectorized, or why an input
/// is read lane by lane. `reason` is for a width of one.
void remarkOnVectors(const Kernel &kernel, int64_t width,
                     llvm::StringRef reason);

/// How an emitted kernel is launched.
struct LaunchShape {
  IndexExpr tasks;
  unsigned threads = 0, sharedBytes = 0;
  int64_t counters = 0, workspaceBytes = 0;
  bool overlaps = false;
};

/// Calls `emit` on each kernel and its schedule, and leaves a declaration that
/// says how to launch it.
mlir::LogicalResult
emitKernels(mlir::ModuleOp module,
            llvm::function_ref<mlir::FailureOr<LaunchShape>(const Kernel &,
                                                            mlir::Attribute)>
                emit);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_EMITKERNELS_H
