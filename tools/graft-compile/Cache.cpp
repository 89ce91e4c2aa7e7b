//===- Cache.cpp - Artifacts that were compiled before --------------------===//

#include "Cache.h"
#include "../Save.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

#include <link.h>
#include <unistd.h>
#include <utime.h>

using namespace llvm;
using graft::CacheEntry;

static std::string digest(StringRef bytes) {
  return toHex(BLAKE3::hash(arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

static uint64_t getMaxBytes() {
  uint32_t megabytes = 1024;
  std::string given = sys::Process::GetEnv("GRAFT_CACHE_MB").value_or("");
  if (!given.empty() && !to_integer(StringRef(given).trim(), megabytes, 10))
    WithColor::warning() << "GRAFT_CACHE_MB is '" << given
                         << "', which is no number of megabytes, so "
                         << megabytes << " is used; 0 turns the cache off\n";
  return uint64_t{megabytes} << 20;
}

/// The compiler and the libraries that it has loaded, LLVM among them.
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

static std::string getKey(StringRef source, mlir::ModuleOp module,
                          const graft::CompileOptions &options) {
  SmallVector<std::string> files = getOwnFiles(), parts = options.quantize;
  for (auto program : module.getOps<mlir::func::FuncOp>())
    for (graft::DelegateAttr delegate : graft::getDelegates(program))
      if (delegate.getLibrary())
        files.push_back(delegate.getLibrary().str());
  if (options.target == graft::Target::Cuda)
    files.append(graft::getCudaToolkitFiles());
  else
    parts.push_back(graft::describeHostProcessor());
  for (const std::string &file : files)
    if (sys::fs::file_status status; !sys::fs::status(file, status))
      parts.push_back(
          formatv("{0} {1} {2}", file, status.getSize(),
                  status.getLastModificationTime().time_since_epoch().count()));
  parts.push_back(formatv("{0} {1} {2} {3}", static_cast<int>(options.target),
                          options.fallback, options.freeze, options.arch));
  parts.push_back(digest(source));
  return digest(join(parts, StringRef("\0", 1)));
}

CacheEntry::CacheEntry(StringRef source, mlir::ModuleOp module,
                       const CompileOptions &options)
    : maxBytes(getMaxBytes()) {
  if (maxBytes == 0)
    return;
  path = sys::Process::GetEnv("GRAFT_CACHE").value_or("");
  if (path.empty() && sys::path::cache_directory(path))
    sys::path::append(path, "graft");
  if (path.empty())
    return;
  sys::path::append(path, "programs");
  // It holds code that will run, so nobody else may be able to write to it.
  sys::fs::file_status folder;
  if (sys::fs::create_directories(path, true, sys::fs::owner_all) ||
      sys::fs::status(path, folder) || folder.getUser() != geteuid() ||
      folder.permissions() & (sys::fs::group_write | sys::fs::others_write))
    path.clear();
  else // Pruning touches only the files that have this prefix.
    sys::path::append(path, "llvmcache-" + getKey(source, module, options));
}

/// An entry is the digest of its own name and contents, then those contents.
static std::string seal(StringRef path, StringRef artifact) {
  return digest((sys::path::filename(path) + artifact).str());
}

std::optional<std::string> CacheEntry::read() const {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false,
                                    /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [found, artifact] = (*file)->getBuffer().split('\n');
  if (found != seal(path, artifact))
    return std::nullopt;
  utime(path.str().str().c_str(), nullptr);
  return artifact.str();
}

void CacheEntry::write(StringRef artifact) const {
  if (path.empty())
    return;
  graft::save(path, (seal(path, artifact) + "\n" + artifact).str());
  CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(0);
  policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizeBytes = maxBytes;
  pruneCache(sys::path::parent_path(path), policy);
}
