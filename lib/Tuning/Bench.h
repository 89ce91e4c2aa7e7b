//===- Bench.h - Where kernels are compiled and timed -----------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_BENCH_H
#define GRAFT_LIB_TUNING_BENCH_H

#include "Subjects.h"
#include "Trial.h"

namespace graft::tuning {

/// Kernels that are compiled together share the cores. More would leave the
/// time limit unwatched for too long.
inline constexpr size_t kBatchSize = 8;

struct Request {
  const Subject *subject;
  mlir::Attribute schedule;
};

/// This machine's processor, or one of its GPUs.
class Bench {
public:
  virtual ~Bench() = default;

  /// All that a time depends on, beside the IR and the compiler.
  virtual std::string describe() const = 0;
  /// Gives a variant for each request, or reports an error. The kernels stay as
  /// they are.
  virtual mlir::FailureOr<llvm::SmallVector<Variant>>
  compile(llvm::ArrayRef<Request> requests) = 0;
  /// One trial must end before the next is prepared.
  virtual std::unique_ptr<Trial> prepare(const Subject &subject) = 0;
};

/// Reports an error, and gives null, if the module is for another processor.
std::unique_ptr<Bench> openCpuBench(mlir::ModuleOp module);
std::string describeCpuBench();

/// An empty module for the same target as the one around `op`.
mlir::OwningOpRef<mlir::ModuleOp> createModuleLike(mlir::Operation *op);
/// Appends a copy of the request's kernel that has its schedule.
mlir::func::FuncOp addKernel(mlir::ModuleOp module, const Request &request);
/// Whether the target's scheduler lets the kernel have the schedule.
bool isLegal(const Request &request);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_BENCH_H
