//===- VerifyStage.cpp - Check the contract of a module's stage -----------===//

#include "KernelDialects.h"
#include "Schedulers.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"

namespace graft {
#define GEN_PASS_DEF_VERIFYSTAGE
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct VerifyStage : graft::impl::VerifyStageBase<VerifyStage> {
  using Base::Base;

  LogicalResult verify(ModuleOp module) {
    std::optional<Stage> wanted =
        stage.empty() ? getStage(module) : symbolizeStage(stage);
    if (!wanted)
      return emitError(module.getLoc())
             << "name a stage: fused, placed, scheduled or emitted";
    if (failed(verifyStage(module, *wanted)))
      return failure();
    if (wanted != Stage::Scheduled)
      return success();
    if (getTarget(module).empty())
      return emitError(module.getLoc(), "the module records no target");
    return scheduleForTarget(module);
  }

  void runOnOperation() override {
    if (failed(verify(getOperation())))
      signalPassFailure();
  }
};
} // namespace
