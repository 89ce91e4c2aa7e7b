//===- Types.h - Element types and shapes, as bytes and as text -*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_TYPES_H
#define GRAFT_LIB_RUNTIME_TYPES_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace graft::runtime {

/// Each takes a `GraftDType`.
size_t getElementBytes(int32_t dtype);
std::string nameDType(int32_t dtype);

std::string formatList(const int64_t *values, size_t count);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_TYPES_H
