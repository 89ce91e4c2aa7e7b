//===- ChooseSchedules.cpp - Decide how each kernel is emitted ------------===//

#include "KernelDialects.h"
#include "Schedulers.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"

namespace graft {
#define GEN_PASS_DEF_CHOOSESCHEDULES
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

LogicalResult graft::scheduleForTarget(ModuleOp module) {
  StringRef target = getTarget(module);
  std::unique_ptr<Scheduler> scheduler =
      (target == kCpuTarget ? createCpuScheduler : createGpuScheduler)(
          getArch(module, target, ""), module.getLoc());
  return scheduler ? scheduleKernels(module, *scheduler) : failure();
}

namespace {
struct ChooseSchedules : graft::impl::ChooseSchedulesBase<ChooseSchedules> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    StringRef chosen = !target.empty()             ? StringRef(target)
                       : getTarget(module).empty() ? StringRef(kCpuTarget)
                                                   : getTarget(module);
    if (failed(prepareToSchedule(module, getArgument(), chosen, arch)) ||
        failed(verifyStage(module, Stage::Placed)) ||
        failed(scheduleForTarget(module)))
      return signalPassFailure();
    setStage(module, Stage::Scheduled);
  }
};
} // namespace
