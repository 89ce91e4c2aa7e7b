//===- Library.cpp - cuBLASLt, found when it is first needed --------------===//

#include "Library.h"

#include <dlfcn.h>
#include <optional>
#include <string>

using namespace graft;
using cublaslt::Library;

static std::optional<Library> bind(void *handle) {
  if (!handle)
    return std::nullopt;
  Library library;
#define GRAFT_LOAD(member, symbol)                                             \
  library.member =                                                             \
      reinterpret_cast<decltype(library.member)>(dlsym(handle, #symbol));      \
  if (!library.member)                                                         \
    return std::nullopt;
  GRAFT_CUBLASLT(GRAFT_LOAD)
#undef GRAFT_LOAD
  return library;
}

const Library *cublaslt::findLibrary() {
  static const std::optional<Library> library = []() -> std::optional<Library> {
    for (int loaded : {RTLD_NOLOAD, 0})
      for (const char *name : {"libcublasLt.so.13", "libcublasLt.so.12"})
        if (void *handle = dlopen(name, RTLD_LAZY | loaded))
          return bind(handle);
    return std::nullopt;
  }();
  return library ? &*library : nullptr;
}

const Library *cublaslt::findSimulated() {
  static const std::optional<Library> library = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void *>(findSimulated), &self);
    std::string path = self.dli_fname;
    path = path.substr(0, path.rfind('/') + 1) + "libGraftSimulator.so";
    return bind(dlopen(path.c_str(), RTLD_NOW));
  }();
  return library ? &*library : nullptr;
}
