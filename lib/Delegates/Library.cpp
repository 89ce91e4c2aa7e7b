//===- Library.cpp - Finds and loads a delegate's shared library ----------===//

#include "Queries.h"

#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

using namespace mlir;
using namespace graft;

std::string NativeDelegate::findFile(DelegateAttr delegate) {
  StringRef given = delegate.getLibrary();
  Dl_info self{};
  if (given.contains('/') || !dladdr(reinterpret_cast<void *>(findFile), &self))
    return given.str();
  std::string own =
      (llvm::sys::path::parent_path(self.dli_fname) + "/" + given).str();
  return llvm::sys::fs::is_regular_file(own) ? own : given.str();
}

static void *findExport(DelegateAttr delegate, const char *name,
                        std::string *problem = nullptr) {
  auto library = llvm::sys::DynamicLibrary::getLibrary(
      NativeDelegate::findFile(delegate).c_str(), problem);
  return library.isValid() ? library.getAddressOfSymbol(name) : nullptr;
}

const GraftDelegate *NativeDelegate::findRuntime(DelegateAttr delegate) {
  void *entry = findExport(delegate, "graftGetDelegate");
  const GraftDelegate *runtime =
      entry ? reinterpret_cast<decltype(&graftGetDelegate)>(entry)() : nullptr;
  return runtime && runtime->abiVersion == GRAFT_DELEGATE_ABI_VERSION ? runtime
                                                                      : nullptr;
}

FailureOr<const GraftDelegateCompiler *>
NativeDelegate::load(DelegateAttr delegate, Location location) {
  std::string problem = "it does not export graftGetDelegateCompiler";
  if (void *entry =
          findExport(delegate, "graftGetDelegateCompiler", &problem)) {
    const auto *compiler =
        reinterpret_cast<decltype(&graftGetDelegateCompiler)>(entry)();
    if (compiler && compiler->abiVersion == GRAFT_DELEGATE_ABI_VERSION) {
      connect(delegate);
      return compiler;
    }
    problem = "it was not built for ABI version " +
              std::to_string(GRAFT_DELEGATE_ABI_VERSION);
  }
  return emitError(location, "cannot load the delegate '")
         << delegate.getName() << "': " << problem;
}

DelegateExtensions NativeDelegate::connect(DelegateAttr delegate) {
  DelegateExtensions extensions;
  if (void *entry = findExport(delegate, "graftConnectDelegateCompiler"))
    extensions.capabilities =
        reinterpret_cast<decltype(&graftConnectDelegateCompiler)>(entry)(
            &Queries::kTable);
  extensions.getError = reinterpret_cast<decltype(&graftGetDelegateError)>(
      findExport(delegate, "graftGetDelegateError"));
  return extensions;
}
