//===- graft-opt.cpp - Runs Graft's passes on IR --------------------------===//

#include "graft/Pipelines/Pipelines.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  graft::registerDialects(registry);
  graft::registerPasses();

  // Locations hold each op's module, so they must survive a pipe.
  mlir::registerAsmPrinterCLOptions();
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions()["mlir-print-debuginfo"])
      ->setInitialValue(true);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Graft's optimizer\n", registry));
}
