//===- DelegateError.cpp - Asks a delegate why it failed ------------------===//

#include "DelegateError.h"

#include <dlfcn.h>
#include <memory>

/// A caller passes only the delegate's table, so the export is sought in the
/// library that holds the table's code.
std::string graft::runtime::getCause(const GraftDelegate &delegate) {
  Dl_info holder{};
  if (!dladdr(reinterpret_cast<void *>(delegate.execute), &holder))
    return "";
  std::unique_ptr<void, int (*)(void *)> library(
      dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD), dlclose);
  void *entry =
      library ? dlsym(library.get(), "graftGetDelegateError") : nullptr;
  const char *text =
      entry ? reinterpret_cast<decltype(&graftGetDelegateError)>(entry)()
            : nullptr;
  return text && *text ? std::string(": ") + text : "";
}
