//===- Save.h - Writes a file that Ctrl-C leaves no part of -----*- C++ -*-===//

#ifndef GRAFT_TOOLS_SAVE_H
#define GRAFT_TOOLS_SAVE_H

#include "graft/Support/ReplaceFile.h"

#include "llvm/Support/Signals.h"

namespace graft {

/// Gives what went wrong, if anything.
inline std::optional<std::string> save(llvm::StringRef path,
                                       llvm::StringRef bytes) {
  return replaceFile(path.str(), bytes, [](const std::string &partial) {
    llvm::sys::RemoveFileOnSignal(partial);
  });
}

} // namespace graft

#endif // GRAFT_TOOLS_SAVE_H
