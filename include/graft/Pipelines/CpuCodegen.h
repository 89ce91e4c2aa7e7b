//===- CpuCodegen.h - From scheduled kernels to CPU code --------*- C++ -*-===//

#ifndef GRAFT_PIPELINES_CPUCODEGEN_H
#define GRAFT_PIPELINES_CPUCODEGEN_H

#include "mlir/Pass/PassManager.h"

namespace graft {

/// Emits and links the kernels. This has a library of its own, since the tuner
/// runs it on candidates and is itself a part of the whole pipeline.
void buildCpuCodegenPipeline(mlir::OpPassManager &passes,
                             const std::string &arch);

} // namespace graft

#endif // GRAFT_PIPELINES_CPUCODEGEN_H
