//===- Extensions.h - Plug-ins, and passes of the user's --------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_COMPILE_EXTENSIONS_H
#define GRAFT_TOOLS_GRAFT_COMPILE_EXTENSIONS_H

#include "graft/Pipelines/Pipelines.h"

namespace graft {

/// Registers the passes of each plug-in, and its dialects if it has any.
llvm::Error loadPlugins(llvm::ArrayRef<std::string> paths,
                        mlir::DialectRegistry &registry);

/// Reads flags of the form `POINT=PIPELINE`, once the plug-ins are loaded.
llvm::Expected<llvm::SmallVector<UserPasses>>
parseUserPasses(llvm::ArrayRef<std::string> flags);

} // namespace graft

#endif // GRAFT_TOOLS_GRAFT_COMPILE_EXTENSIONS_H
