//===- Error.h - Failures inside the runtime --------------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_ERROR_H
#define GRAFT_LIB_RUNTIME_ERROR_H

#include "graft-c/Runtime.h"

#include <sstream>
#include <stdexcept>

namespace graft::runtime {

/// The C API turns this into its status and last error.
struct Error : std::runtime_error {
  Error(GraftStatus status, const std::string &message)
      : runtime_error(message), status(status) {}
  GraftStatus status;
};

template <typename... Parts>
[[noreturn]] void fail(GraftStatus status, const Parts &...parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(status, message.str());
}

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_ERROR_H
