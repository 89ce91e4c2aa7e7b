//===- Cache.cpp - What was compiled or measured before -------------------===//

#include "graft/Tuning/Cache.h"
#include "graft/Support/ReplaceFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <unistd.h>
#include <utime.h>

using namespace llvm;
using graft::CacheEntry;

static std::string digest(StringRef bytes) {
  return toHex(BLAKE3::hash(arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

static uint64_t readMaxBytes() {
  uint32_t megabytes = 1024;
  std::string given = sys::Process::GetEnv("GRAFT_CACHE_MB").value_or("");
  if (!given.empty() && !to_integer(StringRef(given).trim(), megabytes, 10))
    WithColor::warning() << "GRAFT_CACHE_MB is '" << given
                         << "', which is no number of megabytes, so "
                         << megabytes << " is used; 0 turns the cache off\n";
  return uint64_t{megabytes} << 20;
}

/// It is read once, so that a bad value gets one warning.
static uint64_t getMaxBytes() {
  static const uint64_t bytes = readMaxBytes();
  return bytes;
}

std::string graft::describeFile(StringRef path) {
  sys::fs::file_status status;
  if (sys::fs::status(path, status))
    return "";
  return formatv("{0} {1} {2}", path, status.getSize(),
                 status.getLastModificationTime().time_since_epoch().count());
}

CacheEntry::CacheEntry(StringRef subfolder, ArrayRef<std::string> key) {
  if (getMaxBytes() == 0)
    return;
  path = sys::Process::GetEnv("GRAFT_CACHE").value_or("");
  if (path.empty() && sys::path::cache_directory(path))
    sys::path::append(path, "graft");
  if (path.empty())
    return;
  sys::path::append(path, subfolder);
  // It holds code that will run, so nobody else may be able to write to it.
  sys::fs::file_status folder;
  if (sys::fs::create_directories(path, true, sys::fs::owner_all) ||
      sys::fs::status(path, folder) || folder.getUser() != geteuid() ||
      folder.permissions() & (sys::fs::group_write | sys::fs::others_write))
    path.clear();
  else // Pruning touches only the files that have this prefix.
    sys::path::append(path,
                      "llvmcache-" + digest(join(key, StringRef("\0", 1))));
}

/// An entry is the digest of its own name and contents, then those contents.
static std::string seal(StringRef path, StringRef contents) {
  return digest((sys::path::filename(path) + contents).str());
}

std::optional<std::string> CacheEntry::read() const {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false,
                                    /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [found, contents] = (*file)->getBuffer().split('\n');
  if (found != seal(path, contents))
    return std::nullopt;
  utime(path.str().str().c_str(), nullptr);
  return contents.str();
}

void CacheEntry::write(StringRef contents) const {
  if (path.empty())
    return;
  graft::replaceFile(
      path.str().str(), (seal(path, contents) + "\n" + contents).str(),
      [](const std::string &partial) { sys::RemoveFileOnSignal(partial); });
  CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(0);
  policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizeBytes = getMaxBytes();
  pruneCache(sys::path::parent_path(path), policy);
}
