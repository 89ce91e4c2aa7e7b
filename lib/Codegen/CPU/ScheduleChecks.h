//===- ScheduleChecks.h - Which schedules suit a CPU kernel -----*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_SCHEDULECHECKS_H
#define GRAFT_LIB_CODEGEN_CPU_SCHEDULECHECKS_H

#include "graft/Codegen/Emit/Kernel.h"

namespace graft {

/// Says why the kernel cannot have the schedule, or nothing.
std::string checkCpuSchedule(const Kernel &kernel, mlir::Attribute schedule);

/// Whether a matmul kernel may have `inline_epilogue`.
bool canInlineEpilogue(const Kernel &kernel);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_SCHEDULECHECKS_H
