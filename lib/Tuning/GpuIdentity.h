//===- GpuIdentity.h - Which GPU tuning would run on ------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_GPUIDENTITY_H
#define GRAFT_LIB_TUNING_GPUIDENTITY_H

#include "llvm/Support/Error.h"

namespace graft::tuning {

struct GpuIdentity {
  std::string name;
  /// Such as `sm_90`.
  std::string arch;
  int multiprocessors;
};

/// Asks the driver for the first GPU that this process may see. The error says
/// why there is none.
llvm::Expected<GpuIdentity> identifyGpu();

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_GPUIDENTITY_H
