//===- Source.h - Opens the IR that a tool is given -------------*- C++ -*-===//

#ifndef GRAFT_PIPELINES_SOURCE_H
#define GRAFT_PIPELINES_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace graft {

/// Gives bytecode as it is, and text without a byte-order mark. Text is UTF-8
/// outside its strings and comments, or UTF-16 with that mark. Refuses any
/// other, and text that nests so deeply that MLIR's parser would overflow its
/// stack.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
openSource(llvm::StringRef path);

} // namespace graft

#endif // GRAFT_PIPELINES_SOURCE_H
