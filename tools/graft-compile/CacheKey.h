//===- CacheKey.h - What an artifact depends on -----------------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_COMPILE_CACHEKEY_H
#define GRAFT_TOOLS_GRAFT_COMPILE_CACHEKEY_H

#include "graft/Pipelines/Pipelines.h"

#include "mlir/IR/BuiltinOps.h"

namespace graft {

/// The key under which the cache holds the artifact. `module` is `source`,
/// parsed.
llvm::SmallVector<std::string> getCacheKey(std::string source,
                                           mlir::ModuleOp module,
                                           const CompileOptions &options);

} // namespace graft

#endif // GRAFT_TOOLS_GRAFT_COMPILE_CACHEKEY_H
