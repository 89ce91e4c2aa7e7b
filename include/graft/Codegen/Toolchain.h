//===- Toolchain.h - What code depends on beside its IR ---------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_TOOLCHAIN_H
#define GRAFT_CODEGEN_TOOLCHAIN_H

#include "llvm/ADT/SmallVector.h"

#include <string>

namespace graft {

/// The name and the extensions of the processor that `native` stands for.
std::string describeHostProcessor();
/// The ptxas and the libdevice that would be used.
llvm::SmallVector<std::string> getCudaToolkitFiles();

} // namespace graft

#endif // GRAFT_CODEGEN_TOOLCHAIN_H
