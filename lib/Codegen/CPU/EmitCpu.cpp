//===- EmitCpu.cpp - Write each kernel as loops over vectors --------------===//

#include "CpuEmitter.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace graft {
#define GEN_PASS_DEF_EMITCPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static LogicalResult checkAttention(ModuleOp module) {
  return failure(module
                     .walk([](AttentionOp op) -> WalkResult {
                       if (suitsCpuAttention(op) || isDelegated(op))
                         return WalkResult::advance();
                       return emitError(op.getLoc(),
                                        "this attention must be decomposed");
                     })
                     .wasInterrupted());
}

namespace {
struct EmitCpu : graft::impl::EmitCpuBase<EmitCpu> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Processor> processor = Processor::get(arch, module.getLoc());
    if (failed(processor) || failed(checkAttention(module)))
      return signalPassFailure();
    OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
    auto code = ModuleOp::create(builder, module.getLoc(), kKernelModule);
    auto emit = [&](const Kernel &kernel) -> LaunchShape {
      CpuEmitter b(kernel, *processor, code);
      if (kernel.emitter == Emitter::Matmul)
        return {emitCpuMatmul(b)};
      if (kernel.emitter == Emitter::Attention)
        return {emitCpuAttention(b)};
      if (kernel.emitter == Emitter::Scan)
        return {emitCpuScan(b)};
      if (kernel.emitter == Emitter::Sort)
        return {emitCpuSort(b)};
      return {emitCpuLoops(b)};
    };
    if (failed(emitKernels(module, emit)))
      signalPassFailure();
  }
};
} // namespace
