//===- Describe.h - Says what a program takes and needs ---------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_RUN_DESCRIBE_H
#define GRAFT_TOOLS_GRAFT_RUN_DESCRIBE_H

#include "Program.h"

#include <ostream>

namespace graft::runtime {

void describe(const Plan &entry, std::ostream &os);

} // namespace graft::runtime

#endif // GRAFT_TOOLS_GRAFT_RUN_DESCRIBE_H
