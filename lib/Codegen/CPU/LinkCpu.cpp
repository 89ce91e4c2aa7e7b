//===- LinkCpu.cpp - Compile the kernels to a shared object ---------------===//

#include "Processor.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Target/LLVMIR/Export.h"

namespace graft {
#define GEN_PASS_DEF_LINKCPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

LogicalResult
graft::replaceWithBinary(Operation *code, StringRef target, StringRef arch,
                         function_ref<llvm::Error(llvm::Module &)> adapt) {
  FailureOr<Processor> processor = Processor::get(arch, code->getLoc());
  if (failed(processor))
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateModuleToLLVMIR(code, context);
  if (!module)
    return failure();
  if (module->getFunction(Processor::kPairProduct) &&
      !processor->hasPairProduct())
    return emitError(code->getLoc(), "the kernels were emitted for a processor "
                                     "with AVX512-BF16, which ")
           << processor->getName() << " lacks";
  std::string object;
  llvm::Error error = adapt ? adapt(*module) : llvm::Error::success();
  if (!error)
    error = processor->link(*module).moveInto(object);
  if (error)
    return emitError(code->getLoc(), llvm::toString(std::move(error)));
  OpBuilder builder(code);
  plan::BinaryOp::create(builder, code->getLoc(), kKernelModule, target,
                         processor->getName(), object,
                         processor->getFeatures());
  code->erase();
  return success();
}

namespace {
struct LinkCpu : graft::impl::LinkCpuBase<LinkCpu> {
  using Base::Base;

  void runOnOperation() override {
    auto code = getOperation().lookupSymbol<ModuleOp>(kKernelModule);
    if (!code)
      emitError(getOperation().getLoc(),
                "expected the output of graft-emit-cpu");
    if (!code ||
        failed(replaceWithBinary(code, kCpuTarget,
                                 getArch(getOperation(), kCpuTarget, arch))))
      signalPassFailure();
  }
};
} // namespace
