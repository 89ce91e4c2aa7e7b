//===- Selection.h - The first positions of a sort, on CUDA -----*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_SELECTION_H
#define GRAFT_LIB_CODEGEN_GPU_SELECTION_H

#include "GpuEmitter.h"

namespace graft {

/// The block fills a row of a partial sort's result with the right positions,
/// in any order.
void selectFirst(GpuEmitter &b, llvm::ArrayRef<IndexExpr> row);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_SELECTION_H
