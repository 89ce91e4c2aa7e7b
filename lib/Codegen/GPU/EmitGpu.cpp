//===- EmitGpu.cpp - Write each kernel as a gpu.func ----------------------===//

#include "../KernelDialects.h"
#include "../Schedulers.h"
#include "GpuEmitter.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_EMITGPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::schedule;

namespace {
struct EmitGpu : graft::impl::EmitGpuBase<EmitGpu> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(prepareToSchedule(module, getArgument(), kCudaTarget, arch)) ||
        failed(scheduleForTarget(module)))
      return signalPassFailure();
    OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
    auto code =
        gpu::GPUModuleOp::create(builder, module.getLoc(), kKernelModule);
    const Gpu &hardware =
        llvm::cantFail(Gpu::get(getArch(module, kCudaTarget, arch)));
    code->setAttr(plan::kArch, builder.getStringAttr(hardware.getName()));
    auto follow = [&](const Kernel &kernel,
                      Attribute schedule) -> FailureOr<LaunchShape> {
      GpuEmitter b(kernel, hardware, code);
      TypeSwitch<Attribute>(schedule)
          .Case<GpuLoopAttr, GpuOrderedScatterAttr, GpuColumnsAttr,
                GpuTransposeAttr, GpuRowsAttr, GpuMatmulAttr,
                GpuIntegerDotsAttr, GpuIntegerTilesAttr, GpuFlashAttentionAttr,
                GpuDecodeAttentionAttr, GpuScanAttr, GpuSortAttr>(
              [&](auto typed) { emit(b, typed); });
      if (b.launchShape.sharedBytes > hardware.sharedBytes)
        return emitErrorInScope(kernel.getLoc())
               << "the kernel '" << kernel.function.getName()
               << "' cannot have the schedule " << schedule << ": it takes "
               << b.launchShape.sharedBytes << " bytes of shared memory, and "
               << hardware.getName() << " has " << hardware.sharedBytes;
      return b.launchShape;
    };
    if (failed(emitKernels(module, follow)))
      signalPassFailure();
  }
};
} // namespace
