//===- CudaCodegen.cpp - From scheduled kernels to GPU code ---------------===//

#include "graft/Pipelines/CudaCodegen.h"
#include "graft/Codegen/Passes.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void graft::buildCudaCodegenPipeline(OpPassManager &passes,
                                     const std::string &arch,
                                     bool isSimulated) {
  passes.addPass(createEmitGpu({arch}));
  passes.addPass(createBatchLaunches());
  OpPassManager &code = passes.nest<gpu::GPUModuleOp>();
  code.addPass(createCSEPass());
  code.addPass(createSCFToControlFlowPass());
  code.addPass(createConvertGpuOpsToNVVMOps());
  code.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(isSimulated ? createLinkSimulated()
                             : createAssembleCuda({arch, ""}));
}
