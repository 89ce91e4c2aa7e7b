//===- CpuFeatures.h - Whether this processor can run a program -*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_CPUFEATURES_H
#define GRAFT_LIB_RUNTIME_CPUFEATURES_H

#include "Program.h"

namespace graft::runtime {

/// Fails if the kernels are for another kind of processor, or may use
/// instructions that this one lacks.
void checkProcessor(const Plan &program);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_CPUFEATURES_H
