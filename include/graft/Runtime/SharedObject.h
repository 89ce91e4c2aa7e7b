//===- SharedObject.h - A shared object loaded from memory ------*- C++ -*-===//

#ifndef GRAFT_RUNTIME_SHAREDOBJECT_H
#define GRAFT_RUNTIME_SHAREDOBJECT_H

#include <cstddef>
#include <memory>

namespace graft::runtime {

class SharedObject {
public:
  /// Throws `std::runtime_error` if the loader refuses the bytes.
  SharedObject(const void *bytes, size_t size);

  /// Null if there is no such symbol.
  void *find(const char *symbol) const;

private:
  std::unique_ptr<void, int (*)(void *)> handle;
};

} // namespace graft::runtime

#endif // GRAFT_RUNTIME_SHAREDOBJECT_H
