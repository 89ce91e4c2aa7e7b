//===- Cache.h - Artifacts that were compiled before ------------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_COMPILE_CACHE_H
#define GRAFT_TOOLS_GRAFT_COMPILE_CACHE_H

#include "graft/Pipelines/Pipelines.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SmallString.h"

namespace graft {

/// The place of one compilation in the folder that `GRAFT_CACHE` names. Several
/// processes may use it at once. No fault of the cache is ever an error.
class CacheEntry {
public:
  CacheEntry(llvm::StringRef source, mlir::ModuleOp module,
             const CompileOptions &options);

  /// Gives nothing for an entry that is absent or damaged.
  std::optional<std::string> read() const;
  /// Makes room by removing the entries that were used least recently.
  void write(llvm::StringRef artifact) const;

private:
  /// Empty if the cache is off.
  llvm::SmallString<128> path;
  uint64_t maxBytes;
};

} // namespace graft

#endif // GRAFT_TOOLS_GRAFT_COMPILE_CACHE_H
