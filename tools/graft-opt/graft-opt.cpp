//===- graft-opt.cpp - Runs Graft's passes on IR --------------------------===//

#include "../Tools.h"
#include "graft/Pipelines/Pipelines.h"
#include "graft/Pipelines/Source.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

static int fail(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return 1;
}

int graftOptMain(int argc, char **argv) {
  DialectRegistry registry;
  graft::registerDialects(registry);
  graft::registerPasses();

  // Locations hold each op's module, so they must survive a pipe.
  registerAsmPrinterCLOptions();
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions()["mlir-print-debuginfo"])
      ->setInitialValue(true);
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "Graft's optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return failed(MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM init(argc, argv);
  auto source = graft::openSource(input);
  if (!source)
    return fail(llvm::toString(source.takeError()));
  std::string problem;
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(output, &problem);
  if (!file)
    return fail(problem);
  if (failed(MlirOptMain(file->os(), std::move(*source), registry, config)))
    return 1;
  file->os().flush();
  if (std::error_code error = file->os().error()) {
    file->os().clear_error();
    return fail("cannot write '" + output + "': " + error.message());
  }
  file->keep();
  return 0;
}
