//===- Nvtx.h - Names steps for NVIDIA's profilers --------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_NVTX_H
#define GRAFT_LIB_RUNTIME_NVTX_H

#include "Error.h"
#include "Program.h"

#include <cstdlib>

#ifdef GRAFT_HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#else
inline void nvtxRangePushA(const char *) {
  graft::runtime::fail(GRAFT_ERROR_DEVICE,
                       "GRAFT_NVTX is set, but this runtime was built without "
                       "NVIDIA's header nvtx3/nvToolsExt.h");
}
inline void nvtxRangePop() {}
#endif

namespace graft::runtime {

inline bool wantsNvtx() {
  const char *setting = std::getenv("GRAFT_NVTX");
  return setting && std::string_view(setting) == "1";
}

/// A range with the source lines and modules of the steps that share a launch.
class NvtxRange {
public:
  NvtxRange(const Plan &program, size_t begin, size_t end) {
    std::string text;
    for (size_t number = begin; number < end; ++number) {
      const std::string &label = program.steps[number]->label;
      if (number == begin || label != program.steps[number - 1]->label)
        text += (text.empty() || label.empty() ? "" : " + ") + label;
    }
    nvtxRangePushA(text.empty() ? program.name.c_str() : text.c_str());
  }
  NvtxRange(const NvtxRange &) = delete;
  NvtxRange &operator=(const NvtxRange &) = delete;
  ~NvtxRange() { nvtxRangePop(); }
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_NVTX_H
