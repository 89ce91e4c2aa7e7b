//===- ConstantMasks.h - Stores whose lanes are known -----------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_CONSTANTMASKS_H
#define GRAFT_LIB_CODEGEN_CPU_CONSTANTMASKS_H

#include "llvm/IR/Function.h"

namespace graft {

/// Makes each store with a constant mask plain stores of its runs of lanes.
/// With AVX-512, LLVM 22 folds a truncation into a masked store, and if the
/// mask of one register then has a single lane, stores that lane untruncated.
void unmaskStores(llvm::Function &function);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_CONSTANTMASKS_H
