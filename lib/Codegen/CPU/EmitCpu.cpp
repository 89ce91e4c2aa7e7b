//===- EmitCpu.cpp - Write each kernel as loops over vectors --------------===//

#include "../KernelDialects.h"
#include "../Schedulers.h"
#include "CpuEmitter.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"

#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_EMITCPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::schedule;

namespace {
struct EmitCpu : graft::impl::EmitCpuBase<EmitCpu> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(prepareToSchedule(module, getArgument(), kCpuTarget, arch)) ||
        failed(scheduleForTarget(module)))
      return signalPassFailure();
    std::optional<Processor> processor =
        Processor::get(getArch(module, kCpuTarget, arch), module.getLoc());
    if (!processor)
      return signalPassFailure();
    OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
    auto code = ModuleOp::create(builder, module.getLoc(), kKernelModule);
    auto follow = [&](const Kernel &kernel, Attribute schedule) {
      CpuEmitter b(kernel, *processor, code);
      return LaunchShape{
          TypeSwitch<Attribute, IndexExpr>(schedule)
              .Case<CpuLoopAttr, CpuSerialAttr, CpuOrderedScatterAttr,
                    CpuTransposeAttr, CpuInterleaveAttr, CpuGatherAttr,
                    CpuMatmulAttr, CpuConvolutionAttr, CpuWinogradAttr,
                    CpuAttentionAttr, CpuDecodeAttentionAttr, CpuScanAttr,
                    CpuSortAttr>([&](auto typed) { return emit(b, typed); })};
    };
    if (failed(emitKernels(module, follow)))
      signalPassFailure();
  }
};
} // namespace
