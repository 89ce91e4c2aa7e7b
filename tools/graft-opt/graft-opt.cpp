//===- graft-opt.cpp - Runs Graft's passes on IR --------------------------===//

#include "../Save.h"
#include "../Tools.h"
#include "graft/Pipelines/Pipelines.h"
#include "graft/Pipelines/Source.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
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
  // With split input, the parts that succeed are still printed.
  if (output == "-") {
    LogicalResult result =
        MlirOptMain(llvm::outs(), std::move(*source), registry, config);
    llvm::outs().flush();
    std::error_code error = llvm::outs().error();
    llvm::outs().clear_error();
    return error ? fail("cannot write '-': " + error.message())
                 : failed(result);
  }
  std::string bytes;
  llvm::raw_string_ostream buffer(bytes);
  if (failed(MlirOptMain(buffer, std::move(*source), registry, config)))
    return 1;
  std::optional<std::string> problem = graft::save(output, bytes);
  return problem ? fail(*problem) : 0;
}
