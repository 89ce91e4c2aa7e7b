//===- Im2col.h - A convolution as a GEMM over views ------------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_FUSION_IM2COL_H
#define GRAFT_CODEGEN_FUSION_IM2COL_H

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

namespace graft {

/// Whether it is better to compute each element directly than by a GEMM, which
/// for a depthwise convolution would have one column.
bool prefersDirect(ChannelsLastConvolutionOp op, bool forGpu);

/// The input with its padding.
mlir::Value padInput(TensorBuilder &b, ChannelsLastConvolutionOp op);
/// The reverse: makes the zeros that its input was padded with its own padding.
void absorbPadding(ChannelsLastConvolutionOp op);
/// The GEMM's left operand, `[groups, positions, depth]`, as a view of that.
mlir::Value getPatches(TensorBuilder &b, ChannelsLastConvolutionOp op);

/// Makes a convolution kernel a matmul kernel. No patch is ever stored.
void lowerToGemm(mlir::func::FuncOp kernel);

} // namespace graft

#endif // GRAFT_CODEGEN_FUSION_IM2COL_H
