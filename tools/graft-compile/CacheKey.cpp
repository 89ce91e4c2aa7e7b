//===- CacheKey.cpp - What an artifact depends on -------------------------===//

#include "CacheKey.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Delegates/NativeDelegate.h"
#include "graft/Tuning/Cache.h"
#include "graft/Tuning/Passes.h"

#include "llvm/Support/FormatVariadic.h"

#include <link.h>

using namespace llvm;

/// The compiler and the libraries that it has loaded, LLVM and plug-ins among
/// them.
static SmallVector<std::string> getOwnFiles() {
  SmallVector<std::string> files{"/proc/self/exe"};
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *list) {
        static_cast<decltype(files) *>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

SmallVector<std::string> graft::getCacheKey(std::string source,
                                            mlir::ModuleOp module,
                                            const CompileOptions &options) {
  SmallVector<std::string> files = getOwnFiles(), parts = options.quantize;
  for (auto program : module.getOps<mlir::func::FuncOp>())
    for (DelegateAttr delegate : getDelegates(program))
      if (delegate.getLibrary())
        files.push_back(NativeDelegate::findFile(delegate));
  if (options.target == Target::Cuda)
    files.append(getCudaToolkitFiles());
  else
    parts.push_back(describeHostProcessor());
  append_range(parts, map_range(files, describeFile));
  parts.push_back(formatv("{0} {1} {2} {3}", static_cast<int>(options.target),
                          options.fallback, options.freeze, options.arch));
  parts.push_back(options.random);
  if (options.tuningSeconds)
    parts.push_back(formatv("{0:e} {1}", *options.tuningSeconds,
                            describeTuningHardware(getName(options.target))));
  for (const auto &[point, pipeline] : options.userPasses)
    parts.push_back(formatv("{0} {1}", static_cast<int>(point), pipeline));
  parts.push_back(std::move(source));
  return parts;
}
