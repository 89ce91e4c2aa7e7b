//===- ProductSchedules.h - Tiles of GPU matmul and attention ---*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_PRODUCTSCHEDULES_H
#define GRAFT_LIB_CODEGEN_GPU_PRODUCTSCHEDULES_H

#include "GpuEmitter.h"

namespace graft {

mlir::Attribute chooseGpuMatmul(const Kernel &kernel, const Gpu &hardware);
mlir::Attribute chooseIntegerMatmul(const Kernel &kernel, const Gpu &hardware);
mlir::Attribute chooseFlashAttention(const Kernel &kernel, const Gpu &hardware);
mlir::Attribute chooseAttentionGradient(const Kernel &kernel,
                                        const Gpu &hardware);
mlir::Attribute chooseDecodeAttention(const Kernel &kernel,
                                      const Gpu &hardware);

/// Each says why a kernel of the right kind cannot have the schedule, or
/// nothing.
llvm::StringRef checkProduct(const Kernel &kernel, const Gpu &hardware,
                             schedule::GpuMatmulAttr schedule);
llvm::StringRef checkProduct(const Kernel &kernel, const Gpu &hardware,
                             schedule::GpuIntegerTilesAttr schedule);
llvm::StringRef checkProduct(const Kernel &kernel, const Gpu &hardware,
                             schedule::GpuFlashAttentionAttr schedule);
llvm::StringRef checkProduct(const Kernel &kernel, const Gpu &hardware,
                             schedule::GpuDecodeAttentionAttr schedule);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_PRODUCTSCHEDULES_H
