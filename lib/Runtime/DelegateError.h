//===- DelegateError.h - Asks a delegate why it failed ----------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_DELEGATEERROR_H
#define GRAFT_LIB_RUNTIME_DELEGATEERROR_H

#include "graft-c/Delegate.h"

#include <string>

namespace graft::runtime {

/// The text of `graftGetDelegateError` after a colon, or nothing.
std::string getCause(const GraftDelegate &delegate);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_DELEGATEERROR_H
