//===- Loader.h - Loads code without throwing -------------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_LOADER_H
#define GRAFT_LIB_TUNING_LOADER_H

#include "graft/Runtime/SharedObject.h"

#include <string>
#include <string_view>

namespace graft::tuning {

/// Gives null if the system refuses the bytes, and says why in `problem`.
std::shared_ptr<runtime::SharedObject> loadCode(std::string_view bytes,
                                                std::string &problem);

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_LOADER_H
