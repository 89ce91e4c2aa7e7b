//===- Ptxas.h - Runs NVIDIA's assembler ------------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_PTXAS_H
#define GRAFT_LIB_CODEGEN_GPU_PTXAS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace graft {

/// Gives the cubin. Left to itself, ptxas may spill a few registers to fit one
/// more block on a multiprocessor. A kernel where it does is told in `ptx` that
/// one block is enough.
llvm::Expected<std::string> runPtxas(llvm::StringRef program,
                                     llvm::StringRef arch, std::string &ptx);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_PTXAS_H
