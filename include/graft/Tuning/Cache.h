//===- Cache.h - What was compiled or measured before -----------*- C++ -*-===//

#ifndef GRAFT_TUNING_CACHE_H
#define GRAFT_TUNING_CACHE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallString.h"

#include <optional>
#include <string>

namespace graft {

/// One place in a subfolder of the folder that `GRAFT_CACHE` names. Several
/// processes may use it at once. No fault of the cache is ever an error.
class CacheEntry {
public:
  /// `key` has all that the contents depend on.
  CacheEntry(llvm::StringRef subfolder, llvm::ArrayRef<std::string> key);

  /// Gives nothing for an entry that is absent or damaged.
  std::optional<std::string> read() const;
  /// Makes room by removing the entries that were used least recently.
  void write(llvm::StringRef contents) const;

private:
  /// Empty if the cache is off.
  llvm::SmallString<128> path;
};

/// A part of a key that changes when the file does.
std::string describeFile(llvm::StringRef path);

} // namespace graft

#endif // GRAFT_TUNING_CACHE_H
