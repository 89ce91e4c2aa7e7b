//===- ReplaceFile.h - Writes a file whole or not at all --------*- C++ -*-===//

#ifndef GRAFT_SUPPORT_REPLACEFILE_H
#define GRAFT_SUPPORT_REPLACEFILE_H

#include "llvm/Support/Error.h"

namespace graft {

/// Unlike `llvm::writeToOutput`, this survives a full disk, follows a link, and
/// writes to a pipe or a device instead of replacing it. `-` is standard
/// output.
llvm::Error replaceFile(llvm::StringRef path, llvm::StringRef bytes);

} // namespace graft

#endif // GRAFT_SUPPORT_REPLACEFILE_H
