//===- EmitKernels.cpp - Emits each kernel, and leaves its declaration ----===//

#include "graft/Codegen/Emit/EmitKernels.h"
#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Dialect/Schedule/Schedule.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

/// The views that give a copy's input back. A concatenation keeps it first, so
/// a cut undoes that.
static ArrayAttr findInverse(const Kernel &kernel) {
  if (kernel.function.getNumArguments() != 1 || kernel.results.size() != 1 ||
      !kernel.symbols.empty())
    return {};
  Builder builder(kernel.function);
  SmallVector<Attribute> views;
  auto add = [&](StringRef name, ArrayRef<int64_t> values) {
    views.push_back(builder.getArrayAttr(
        {builder.getStringAttr(name), builder.getDenseI64ArrayAttr(values)}));
  };
  for (Operation *op = kernel.results[0].getDefiningOp(); op;
       op = op->getOperand(0).getDefiningOp()) {
    if (auto permute = dyn_cast<PermuteOp>(op))
      add("permute", invertPermutationVector(permute.getOrder()));
    else if (isa<ReshapeOp, ConcatOp>(op))
      add(isa<ConcatOp>(op) ? "cut" : "reshape",
          cast<ShapedType>(op->getOperand(0).getType()).getShape());
    else if (!isa<MaterializeOp>(op))
      return {};
  }
  return builder.getArrayAttr(views);
}

/// Whether it is a convolution that its schedule, or else its shape, makes a
/// GEMM.
static bool runsAsGemm(func::FuncOp function) {
  auto convolutions = function.getOps<ChannelsLastConvolutionOp>();
  Attribute given = function->getAttr(attr::kSchedule);
  return !convolutions.empty() && !(*convolutions.begin()).getWinograd() &&
         (given ? isa<schedule::CpuMatmulAttr, schedule::GpuMatmulAttr>(given)
                : !prefersDirect(*convolutions.begin(), isForGpu(function)));
}

LogicalResult graft::scheduleKernels(ModuleOp module,
                                     const Scheduler &scheduler) {
  for (func::FuncOp function : getKernels(module)) {
    OwningOpRef<func::FuncOp> gemm;
    if (runsAsGemm(function))
      lowerToGemm(*(gemm = function.clone()));
    Kernel kernel(gemm ? *gemm : function);
    if (failed(scheduler.checkOps(kernel)))
      return failure();
    if (!function->hasAttr(attr::kSchedule))
      function->setAttr(attr::kSchedule, scheduler.choose(kernel));
    Attribute schedule = function->getAttr(attr::kSchedule);
    if (std::string problem = scheduler.check(kernel, schedule);
        !problem.empty())
      return emitErrorInScope(function.getLoc())
             << "the kernel '" << function.getName()
             << "' cannot have the schedule " << schedule << ": " << problem;
  }
  return success();
}

LogicalResult graft::emitKernels(
    ModuleOp module,
    function_ref<FailureOr<LaunchShape>(const Kernel &, Attribute)> emit) {
  Builder builder(module);
  for (func::FuncOp function : getKernels(module)) {
    if (runsAsGemm(function))
      lowerToGemm(function);
    Kernel kernel(function);
    std::optional<LaunchShape> launch =
        emit(kernel, function->getAttr(attr::kSchedule));
    if (!launch)
      return failure();
    MLIRContext *context = module.getContext();
    function->setAttr(
        plan::kKernelConfig,
        plan::KernelAttr::get(
            context, SizeAttr::get(context, launch->tasks),
            SizeAttr::get(context, kernel.estimateWork()), launch->threads,
            launch->sharedBytes, kernel.checksIndices,
            builder.getDenseI32ArrayAttr(
                llvm::to_vector_of<int32_t>(kernel.symbols)),
            launch->counters, launch->workspaceBytes, launch->overlaps));
    if (ArrayAttr inverse = findInverse(kernel))
      function->setAttr(plan::kInverse, inverse);
    function.eraseBody();
    function.setPrivate();
  }
  setStage(module, Stage::Emitted);
  return success();
}
