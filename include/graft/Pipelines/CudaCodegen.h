//===- CudaCodegen.h - From scheduled kernels to GPU code -------*- C++ -*-===//

#ifndef GRAFT_PIPELINES_CUDACODEGEN_H
#define GRAFT_PIPELINES_CUDACODEGEN_H

#include "mlir/Pass/PassManager.h"

namespace graft {

/// Emits the kernels, and assembles them or links them for the simulator.
void buildCudaCodegenPipeline(mlir::OpPassManager &passes,
                              const std::string &arch, bool isSimulated);

} // namespace graft

#endif // GRAFT_PIPELINES_CUDACODEGEN_H
