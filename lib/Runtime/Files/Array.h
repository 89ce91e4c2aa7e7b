//===- Array.h - A tensor and its memory ------------------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_FILES_ARRAY_H
#define GRAFT_LIB_RUNTIME_FILES_ARRAY_H

#include "graft-c/Runtime.h"

#include <memory>
#include <string>
#include <vector>

namespace graft::runtime {

/// The most dimensions that a tensor in a file may have, as in PyTorch.
inline constexpr size_t kMaxRank = 64;
/// The type of a tensor whose elements Graft does not know.
inline constexpr int32_t kUnknownType = -1;

struct Array {
  /// New memory, whose dimensions lie in `order` from outermost to innermost,
  /// or are row-major if that is empty.
  static Array allocate(int32_t dtype, const std::vector<int64_t> &sizes,
                        const std::vector<int64_t> &order = {});
  /// Likewise, but with no memory yet. Fails if the sizes are absurd.
  static Array describe(int32_t dtype, const std::vector<int64_t> &sizes,
                        const std::vector<int64_t> &order = {});

  size_t getCount() const;
  /// From its first element to its last.
  size_t getBytes() const;
  /// Whether it is one element of zero bits, repeated over many pages.
  bool isBlank() const;
  /// A copy in new memory. The type may change only from one float to another.
  /// That of a blank array takes a page of memory only once that is written.
  Array copyAs(int32_t type, const std::vector<int64_t> &order = {}) const;
  /// Makes a copy of a blank array blank again, and gives its pages back.
  void discardPages() const;
  /// The element at a row-major position, as text.
  std::string format(size_t position) const;
  /// It refers to this array's sizes and strides.
  GraftTensor getTensor(int32_t device) const;

  int32_t dtype = kUnknownType;
  std::vector<int64_t> sizes, strides;
  /// Need not be aligned. From `Transfer` it may be on a GPU, where `copyAs`
  /// and `format` cannot read it.
  const char *data = nullptr;
  std::shared_ptr<const void> owner;
};

bool isFloat(int32_t dtype);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_FILES_ARRAY_H
