//===- Delegates.h - Finds the delegates that a program calls ---*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_RUN_DELEGATES_H
#define GRAFT_TOOLS_GRAFT_RUN_DELEGATES_H

#include "Program.h"
#include "graft-c/Delegate.h"

namespace graft::runtime {

/// Opens each one's library. Fails for one that only Python supplies.
std::vector<GraftDelegate> loadDelegates(const Plan &entry);

} // namespace graft::runtime

#endif // GRAFT_TOOLS_GRAFT_RUN_DELEGATES_H
