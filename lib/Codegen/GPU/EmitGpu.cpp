//===- EmitGpu.cpp - Write each kernel as a gpu.func ----------------------===//

#include "GpuEmitter.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/Transforms/Attention.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace graft {
#define GEN_PASS_DEF_EMITGPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct EmitGpu : graft::impl::EmitGpuBase<EmitGpu> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    WalkResult walk = module.walk([](Operation *op) -> WalkResult {
      if (isDelegated(op))
        return WalkResult::advance();
      auto sort = dyn_cast<ArgsortOp>(op);
      auto attention = dyn_cast<AttentionOp>(op);
      if ((attention && !suitsGpuAttention(attention)) ||
          (sort && getShape(sort.getInput()) != getShape(sort.getType())))
        return emitError(op->getLoc())
               << "this " << op->getName().stripDialect()
               << " must be decomposed";
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
    auto code =
        gpu::GPUModuleOp::create(builder, module.getLoc(), kKernelModule);
    code->setAttr(plan::kArch, builder.getStringAttr(arch));
    GpuFeatures features(arch);
    auto emit = [&](const Kernel &kernel) {
      GpuEmitter b(kernel, features, code);
      if (auto attention = dyn_cast_if_present<AttentionOp>(kernel.dominant))
        (hasFewQueries(attention) ? emitGpuThinAttention
                                  : emitGpuTiledAttention)(b);
      else if (kernel.emitter == Emitter::Matmul)
        emitGpuMatmul(b);
      else if (kernel.emitter == Emitter::Row)
        emitGpuRows(b);
      else if (kernel.emitter == Emitter::Scan)
        emitGpuScan(b);
      else if (kernel.emitter == Emitter::Sort)
        emitGpuSort(b);
      else
        emitGpuLoop(b);
      return b.launchShape;
    };
    if (failed(emitKernels(module, emit)))
      signalPassFailure();
  }
};
} // namespace
