//===- Stages.cpp - A module's target, and how far it has come ------------===//

#include "graft/Codegen/Stages.h"
#include "graft/Analysis/VerifyLaunches.h"
#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace graft;

StringRef graft::getTarget(ModuleOp module) {
  auto target = module->getAttrOfType<StringAttr>(attr::kTarget);
  return target ? target.getValue() : "";
}

bool graft::isForGpu(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  return module && !getTarget(module).empty() &&
         getTarget(module) != kCpuTarget;
}

static bool isOfOtherKind(ModuleOp module, StringRef target) {
  return !getTarget(module).empty() &&
         (getTarget(module) == kCpuTarget) != (target == kCpuTarget);
}

std::string graft::getArch(Operation *op, StringRef target, StringRef given) {
  if (!given.empty())
    return given.str();
  auto module =
      isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  if (auto arch =
          module ? module->getAttrOfType<StringAttr>(attr::kArch) : nullptr;
      arch && !isOfOtherKind(module, target))
    return arch.str();
  if (target == kCpuTarget)
    return "native";
  // The simulator then checks kernels that overlap too.
  return target == kSimulatorTarget ? "sm_90" : "sm_80";
}

LogicalResult graft::setTarget(ModuleOp module, StringRef target,
                               StringRef arch) {
  if (!llvm::is_contained({kCpuTarget, kCudaTarget, kSimulatorTarget}, target))
    return emitError(module.getLoc())
           << "'" << target
           << "' is no target; those are cpu, cuda and cuda-sim";
  if (isOfOtherKind(module, target)) {
    if (getStage(module) >= Stage::Scheduled)
      return emitError(module.getLoc())
             << "the kernels are scheduled for " << getTarget(module)
             << ", so cannot be compiled for " << target;
    emitWarning(module.getLoc())
        << "the kernels were formed for " << getTarget(module) << ", not for "
        << target << "; they may be slow, or hold ops that " << target
        << " lacks";
  }
  Builder builder(module);
  module->setAttr(attr::kArch,
                  builder.getStringAttr(getArch(module, target, arch)));
  module->setAttr(attr::kTarget, builder.getStringAttr(target));
  return success();
}

std::optional<Stage> graft::getStage(ModuleOp module) {
  auto stage = module->getAttrOfType<StageAttr>(attr::kStage);
  return stage ? std::optional(stage.getValue()) : std::nullopt;
}

void graft::setStage(ModuleOp module, Stage stage) {
  module->setAttr(attr::kStage, StageAttr::get(module.getContext(), stage));
}

SmallVector<func::FuncOp> graft::getKernels(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function->hasAttr(attr::kKernel); });
}

static LogicalResult verifyKernelAt(func::FuncOp kernel, Stage stage) {
  StringRef needed =
      stage == Stage::Emitted ? plan::kKernelConfig : attr::kSchedule;
  if (stage >= Stage::Scheduled && !kernel->hasAttr(needed))
    return emitErrorInScope(kernel.getLoc())
           << "the kernel '" << kernel.getName() << "' has not been "
           << stringifyEnum(stage);
  return stage == Stage::Emitted ? success() : verifyKernel(kernel);
}

LogicalResult graft::verifyStage(ModuleOp module, Stage stage) {
  for (func::FuncOp kernel : getKernels(module))
    if (failed(verifyKernelAt(kernel, stage)))
      return failure();
  SymbolTable symbols(module);
  for (func::FuncOp program : getPrograms(module)) {
    if (!program.isPublic())
      continue;
    if (failed(verifyProgramBody(program)))
      return failure();
    for (Block *block : getHostBlocks(program))
      for (Operation &op : *block)
        if (getRole(&op) != Role::Boundary && !isa<SizeOp>(op))
          return emitErrorInScope(op.getLoc())
                 << "'" << op.getName()
                 << "' is in no kernel or region; run graft-form-kernels first";
    if (stage >= Stage::Placed && failed(verifyLaunches(program, symbols)))
      return failure();
  }
  return success();
}

static LogicalResult checkNotEmitted(ModuleOp module, StringRef pass) {
  if (getStage(module) == Stage::Emitted)
    return emitError(module.getLoc())
           << pass << " must run before the kernels are emitted";
  return success();
}

LogicalResult graft::formKernels(
    ModuleOp module, StringRef pass, Stage stage,
    function_ref<LogicalResult(func::FuncOp, SymbolTable &)> run) {
  if (getStage(module) >= Stage::Placed)
    return checkNotEmitted(module, pass);
  auto programs = getEntryPoints(module);
  if (failed(programs))
    return failure();
  SymbolTable symbols(module);
  for (func::FuncOp program : *programs)
    if (failed(run(program, symbols)))
      return failure();
  setStage(module, stage);
  return success();
}

LogicalResult graft::prepareToSchedule(ModuleOp module, StringRef pass,
                                       StringRef target, StringRef arch) {
  if (failed(checkNotEmitted(module, pass)) ||
      failed(verifyStage(module, Stage::Fused)))
    return failure();
  if (Operation *taken = module.lookupSymbol(kKernelModule))
    return emitError(taken->getLoc())
           << "the name '" << kKernelModule << "' is reserved";
  for (func::FuncOp kernel : getKernels(module))
    if (!kernel.getOps<ScatterOp>().empty() && !kernel->hasAttr(attr::kInPlace))
      return emitErrorInScope(kernel.getLoc())
             << "a scatter needs its target; run graft-assign-destinations "
                "first";
  bool isSimulated =
      target == kCudaTarget && getTarget(module) == kSimulatorTarget;
  return setTarget(module, isSimulated ? getTarget(module) : target, arch);
}
