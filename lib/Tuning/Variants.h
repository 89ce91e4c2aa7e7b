//===- Variants.h - Kernels compiled for a schedule -------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_VARIANTS_H
#define GRAFT_LIB_TUNING_VARIANTS_H

#include "../Runtime/CpuQueue.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Runtime/SharedObject.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace graft::tuning {

/// Kernels that are compiled together share the cost of linking, and the cores.
/// More would leave the time limit unwatched for too long.
inline constexpr size_t kBatchSize = 8;

struct Request {
  mlir::func::FuncOp kernel;
  mlir::Attribute schedule;
};

/// A kernel with one schedule, loaded into this process.
struct Variant {
  mlir::Attribute schedule;
  plan::KernelAttr launch;
  runtime::CpuQueue::Kernel entry = nullptr;
  std::shared_ptr<runtime::SharedObject> code;
};

/// Whether the CPU's scheduler lets the kernel have the schedule.
bool isLegal(const Request &request);

/// Gives a variant for each request, or reports an error. The kernels stay as
/// they are.
mlir::FailureOr<llvm::SmallVector<Variant>>
compileVariants(llvm::ArrayRef<Request> requests);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_VARIANTS_H
