//===- ReadSizes.h - Keeps on the device what the host need not read -*- C++
//-*-===//

#ifndef GRAFT_LIB_LEGALIZE_READSIZES_H
#define GRAFT_LIB_LEGALIZE_READSIZES_H

#include "AtenCall.h"

namespace graft {

/// Removes each `graft.read_size` whose symbol may have any value, and is used
/// only as a number in kernels. Those then read the tensor.
void removeNeedlessReads(mlir::func::FuncOp function);

} // namespace graft

#endif // GRAFT_LIB_LEGALIZE_READSIZES_H
