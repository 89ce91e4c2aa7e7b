//===- Extensions.cpp - Plug-ins, and passes of the user's ----------------===//

#include "Extensions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace graft;

llvm::Error graft::loadPlugins(ArrayRef<std::string> paths,
                               DialectRegistry &registry) {
  for (const std::string &path : paths) {
    llvm::Expected<PassPlugin> passes = PassPlugin::load(path);
    if (!passes)
      return passes.takeError();
    passes->registerPassRegistryCallbacks();
    if (auto dialects = llvm::expectedToOptional(DialectPlugin::load(path)))
      dialects->registerDialectRegistryCallbacks(registry);
  }
  return llvm::Error::success();
}

llvm::Expected<SmallVector<UserPasses>>
graft::parseUserPasses(ArrayRef<std::string> flags) {
  SmallVector<UserPasses> all;
  for (StringRef flag : flags) {
    auto [name, pipeline] = flag.split('=');
    const StringLiteral *found = llvm::find(kPointNames, name);
    if (found == std::end(kPointNames))
      return llvm::createStringError(
          "'" + name + "' is no point at which passes can run; those are " +
          llvm::join(ArrayRef(kPointNames), ", "));
    OpPassManager passes(ModuleOp::getOperationName());
    std::string problem;
    llvm::raw_string_ostream os(problem);
    if (failed(parsePassPipeline(pipeline, passes, os)))
      return llvm::createStringError(
          "cannot read the passes for '" + name + "': " +
          StringRef(problem).split('\n').first.rsplit("error: ").second);
    all.push_back({static_cast<Point>(found - kPointNames), pipeline.str()});
  }
  return all;
}
