//===- RowParts.h - One row of a loop kernel, part by part ------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_ROWPARTS_H
#define GRAFT_LIB_CODEGEN_CPU_ROWPARTS_H

#include "CpuEmitter.h"

namespace graft {

/// Stores `count` columns of a row, from `first` on, in vectors of `width`.
/// Each part of a concatenation gets a loop of its own.
void emitRow(CpuEmitter &b, unsigned lead, unsigned width, const IndexExpr &row,
             const IndexExpr &first, const IndexExpr &count);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_ROWPARTS_H
