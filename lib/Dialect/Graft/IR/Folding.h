//===- Folding.h - Tensors with one known value -----------------*- C++ -*-===//

#ifndef GRAFT_LIB_DIALECT_GRAFT_IR_FOLDING_H
#define GRAFT_LIB_DIALECT_GRAFT_IR_FOLDING_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// The number that fills a `graft.full` or a view of one, or null.
mlir::TypedAttr getSplatValue(mlir::Value tensor);
std::optional<bool> getSplatTruth(mlir::Value tensor);

} // namespace graft

#endif // GRAFT_LIB_DIALECT_GRAFT_IR_FOLDING_H
