//===- EmitGpu.cpp - Write each kernel as a gpu.func ----------------------===//

#include "../KernelDialects.h"
#include "../Schedulers.h"
#include "GpuEmitter.h"
#include "graft/Analysis/FrozenValues.h"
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

/// For each kernel, the arguments that at all its launches are an input which
/// the program only reads, or a result of the initializer.
static DenseMap<Operation *, BitVector> findSettledArguments(ModuleOp module) {
  SymbolTable kernels(module);
  DenseMap<Operation *, BitVector> all;
  for (func::FuncOp program : getPrograms(module)) {
    FrozenValues frozen(program, &kernels);
    BitVector written = getWrittenArguments(program);
    program.walk([&](LaunchOp launch) {
      BitVector &settled = all.try_emplace(kernels.lookup(launch.getKernel()),
                                           launch.getInputs().size(), true)
                               .first->second;
      for (auto [number, input] : llvm::enumerate(launch.getInputs())) {
        auto argument = dyn_cast<BlockArgument>(input);
        if (!frozen.contains(input) &&
            !(argument && argument.getOwner() == &program.front() &&
              !written[argument.getArgNumber()]))
          settled.reset(number);
      }
    });
  }
  return all;
}

/// Says why the GPU cannot give a launch what it needs, or nothing.
static std::string checkMemory(const LaunchShape &launch, const Gpu &hardware) {
  constexpr int64_t kMaxWorkspaceBytes = 256 << 20;
  if (launch.sharedBytes > hardware.sharedBytes)
    return llvm::formatv("it takes {0} bytes of shared memory, and {1} has {2}",
                         launch.sharedBytes, hardware.getName(),
                         hardware.sharedBytes);
  return launch.workspaceBytes > kMaxWorkspaceBytes
             ? "its parts take more than 256 MiB"
             : "";
}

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
    auto settled = findSettledArguments(module);
    auto follow = [&](const Kernel &kernel,
                      Attribute schedule) -> FailureOr<LaunchShape> {
      GpuEmitter b(
          kernel, hardware, code,
          settled.lookup_or(kernel.function,
                            BitVector(kernel.function.getNumArguments())));
      TypeSwitch<Attribute>(schedule)
          .Case<GpuLoopAttr, GpuOrderedScatterAttr, GpuColumnsAttr,
                GpuTransposeAttr, GpuRowsAttr, GpuMatmulAttr,
                GpuIntegerDotsAttr, GpuIntegerTilesAttr, GpuFlashAttentionAttr,
                GpuDecodeAttentionAttr, GpuScanAttr, GpuSortAttr>(
              [&](auto typed) { emit(b, typed); });
      b.finish();
      if (std::string problem = checkMemory(b.launchShape, hardware);
          !problem.empty())
        return emitErrorInScope(kernel.getLoc())
               << "the kernel '" << kernel.function.getName()
               << "' cannot have the schedule " << schedule << ": " << problem;
      return b.launchShape;
    };
    if (failed(emitKernels(module, follow)))
      signalPassFailure();
  }
};
} // namespace
