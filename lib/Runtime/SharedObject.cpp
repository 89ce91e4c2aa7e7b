//===- SharedObject.cpp - A shared object loaded from memory --------------===//

#include "graft/Runtime/SharedObject.h"

#include <atomic>
#include <cerrno>
#include <dlfcn.h>
#include <mutex>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>

using graft::runtime::SharedObject;

/// The loader takes two objects of one path to be the same, and descriptors are
/// reused. Keeping each open would soon run out of them, so every load spells
/// the path in its own way: with `/.` or `//` for each bit of a serial number.
static std::string getUniquePath(int descriptor) {
  static std::atomic<uint64_t> serial{1};
  // The runtime and the simulator each have a copy of this counter.
  std::string path = "/proc/self/fd";
  for (uint64_t bits : {reinterpret_cast<uintptr_t>(&serial), serial++})
    for (; bits; bits /= 2)
      path += bits % 2 ? "/." : "//";
  return path + "/" + std::to_string(descriptor);
}

/// Kernels name no library, so the loader looks for their math functions in
/// the global scope alone. What a host opens with `RTLD_LOCAL` is not in that.
static void exposeMathLibraries() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const char *name : {"libm.so.6", "libgcc_s.so.1"})
      dlopen(name, RTLD_NOW | RTLD_GLOBAL);
  });
}

SharedObject::SharedObject(const void *bytes, size_t size)
    : handle(nullptr, dlclose) {
  exposeMathLibraries();
  int descriptor = memfd_create("graft-kernels", MFD_CLOEXEC);
  bool written = descriptor >= 0 &&
                 write(descriptor, bytes, size) == static_cast<ssize_t>(size);
  int cause = errno;
  if (written)
    handle.reset(dlopen(getUniquePath(descriptor).c_str(), RTLD_NOW));
  if (descriptor >= 0)
    close(descriptor);
  if (!written)
    throw std::system_error(cause, std::generic_category(),
                            "cannot place the kernels in memory");
  if (!handle) {
    std::string problem = dlerror();
    throw std::runtime_error("cannot load the kernels:" +
                             problem.substr(problem.find(':') + 1));
  }
}

void *SharedObject::find(const char *symbol) const {
  return dlsym(handle.get(), symbol);
}
