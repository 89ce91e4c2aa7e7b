//===- ReplaceFile.h - Writes a file whole or not at all --------*- C++ -*-===//

#ifndef GRAFT_SUPPORT_REPLACEFILE_H
#define GRAFT_SUPPORT_REPLACEFILE_H

#include <optional>
#include <string>
#include <string_view>

namespace graft {

/// Gives what went wrong, if anything. Unlike `llvm::writeToOutput`, this
/// survives a full disk, follows a link, and writes to a pipe or a device
/// instead of replacing it. `-` is standard output. It needs no LLVM, whose
/// users can have `onPartial` remove the unfinished file on a signal.
std::optional<std::string>
replaceFile(const std::string &path, std::string_view bytes,
            void (*onPartial)(const std::string &path) = nullptr);

} // namespace graft

#endif // GRAFT_SUPPORT_REPLACEFILE_H
