//===- Npy.h - NumPy's files of one array -----------------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_FILES_NPY_H
#define GRAFT_LIB_RUNTIME_FILES_NPY_H

#include "Array.h"

#include <string_view>

namespace graft::runtime {

/// The result may refer to `bytes`.
Array parseNpy(std::string_view bytes);
/// NumPy has no bfloat16, which is written as float32.
std::string formatNpy(const Array &array);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_FILES_NPY_H
