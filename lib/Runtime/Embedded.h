//===- Embedded.h - The tensors that a program holds itself -----*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_EMBEDDED_H
#define GRAFT_LIB_RUNTIME_EMBEDDED_H

#include "Files/Array.h"
#include "Program.h"

#include <optional>

namespace graft::runtime {

/// The value that the file holds for an input, if it holds one. One that is
/// filled with one element has strides of zero.
std::optional<Array> findEmbedded(const ProgramFile &file, const Plan &entry,
                                  size_t input);

/// The same as row-major bytes that last as long as the file, or no bytes.
std::string_view expandEmbedded(const ProgramFile &file, const Plan &entry,
                                size_t input);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_EMBEDDED_H
