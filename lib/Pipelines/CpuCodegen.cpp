//===- CpuCodegen.cpp - From scheduled kernels to CPU code ----------------===//

#include "graft/Pipelines/CpuCodegen.h"
#include "graft/Codegen/Passes.h"

#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void graft::buildCpuCodegenPipeline(OpPassManager &passes,
                                    const std::string &arch) {
  passes.addPass(createEmitCpu({arch}));
  OpPassManager &code = passes.nest<ModuleOp>();
  code.addPass(createApproximateMath());
  code.addPass(createCSEPass());
  code.addPass(createSCFToControlFlowPass());
  code.addPass(createConvertToLLVMPass());
  code.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(createLinkCpu({arch}));
}
