//===- Plugin.cpp - Graft's dialects and passes, for mlir-opt -------------===//

#include "graft/Pipelines/Pipelines.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Graft", GRAFT_VERSION,
          [](mlir::DialectRegistry *registry) {
            graft::registerDialects(*registry);
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Graft", GRAFT_VERSION,
          graft::registerPasses};
}
