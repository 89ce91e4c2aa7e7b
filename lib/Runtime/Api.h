//===- Api.h - What the C entry points share --------------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_API_H
#define GRAFT_LIB_RUNTIME_API_H

#include "Error.h"
#include "Program.h"

struct GraftProgram {
  /// This entry point.
  std::shared_ptr<const graft::runtime::Plan> plan;
  std::shared_ptr<const graft::runtime::ProgramFile> first;
};

namespace graft::runtime {

/// This thread's.
std::string &getLastError();

/// Runs `action`, and turns what it throws into a status and the last error.
template <typename Action>
GraftStatus report(std::initializer_list<const void *> required,
                   Action action) noexcept {
  try {
    for (const void *pointer : required)
      if (!pointer)
        fail(GRAFT_ERROR_ARGUMENT, "a required pointer is NULL");
    action();
    return GRAFT_OK;
  } catch (const std::exception &error) {
    getLastError() = error.what();
    if (const auto *known = dynamic_cast<const Error *>(&error))
      return known->status;
    return dynamic_cast<const std::bad_alloc *>(&error) ? GRAFT_ERROR_MEMORY
                                                        : GRAFT_ERROR_DEVICE;
  }
}

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_API_H
