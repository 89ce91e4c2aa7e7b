//===- Im2col.h - A convolution as a GEMM over views ------------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_FUSION_IM2COL_H
#define GRAFT_CODEGEN_FUSION_IM2COL_H

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// Whether a GEMM would have so few columns, as for a depthwise convolution,
/// that it is better to compute each element directly.
bool prefersDirect(ChannelsLastConvolutionOp op);

/// The input with its padding.
mlir::Value padInput(TensorBuilder &b, ChannelsLastConvolutionOp op);
/// The GEMM's left operand, `[groups, positions, depth]`, as a view of that.
mlir::Value getPatches(TensorBuilder &b, ChannelsLastConvolutionOp op);

/// Makes a convolution kernel a matmul kernel. No patch is ever stored.
void lowerToGemm(mlir::func::FuncOp kernel);

} // namespace graft

#endif // GRAFT_CODEGEN_FUSION_IM2COL_H
