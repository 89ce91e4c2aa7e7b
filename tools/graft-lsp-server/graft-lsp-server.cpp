//===- graft-lsp-server.cpp - Serves Graft's IR to editors ----------------===//

#include "../Tools.h"
#include "graft/Pipelines/Pipelines.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int graftLspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  graft::registerDialects(registry);
  return llvm::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
