//===- TagState.h - Puts a tag on the inputs that are state -----*- C++ -*-===//

#ifndef GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_TAGSTATE_H
#define GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_TAGSTATE_H

#include "graft/Dialect/Graft/IR/Signature.h"

namespace graft {

/// Tags each parameter, buffer and constant but those in `except`.
void tagState(mlir::func::FuncOp function, llvm::StringRef tag,
              const llvm::BitVector &except);

} // namespace graft

#endif // GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_TAGSTATE_H
