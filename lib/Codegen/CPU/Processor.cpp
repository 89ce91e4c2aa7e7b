//===- Processor.cpp - The CPU that code is compiled for ------------------===//

#include "Processor.h"

#include "lld/Common/Driver.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;
using graft::Processor;

mlir::FailureOr<Processor> Processor::get(StringRef arch,
                                          mlir::Location location) {
  static const bool unavailable =
      InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  Triple triple(sys::getProcessTriple());
  std::string error;
  const Target *target =
      unavailable ? nullptr : TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return mlir::emitError(location, "LLVM cannot compile for this machine: ")
           << error;

  SubtargetFeatures features;
  if (arch == "native") {
    arch = sys::getHostCPUName();
    for (const auto &[name, enabled] : sys::getHostCPUFeatures())
      features.AddFeature(name, enabled);
  }
  std::unique_ptr<MCSubtargetInfo> generic(
      target->createMCSubtargetInfo(triple, "", ""));
  auto is64Bit = [&] {
    std::unique_ptr<MCSubtargetInfo> named(
        target->createMCSubtargetInfo(triple, arch, features.getString()));
    return !triple.isX86() || named->checkFeatures("+64bit");
  };
  if (!generic->isCPUStringValid(arch) || !is64Bit())
    return mlir::emitError(location, "'")
           << arch << "' is no " << triple.getArchName()
           << " processor that LLVM knows";

  Processor processor;
  processor.machine.reset(target->createTargetMachine(
      triple, arch, features.getString(), TargetOptions(), Reloc::PIC_));
  const MCSubtargetInfo &info = *processor.machine->getMCSubtargetInfo();
  if (!triple.isX86()) {
    processor.vectorRegisters = 32;
  } else if (info.checkFeatures("+avx512f")) {
    processor.vectorBytes = 64;
    processor.pairProduct = info.checkFeatures("+avx512bf16");
    processor.vectorRegisters = 32;
  } else if (info.checkFeatures("+avx")) {
    processor.vectorBytes = 32;
  }
  return processor;
}

std::string Processor::getFeatures() const {
  return join(
      map_range(
          machine->getMCSubtargetInfo()->getEnabledProcessorFeatures(),
          [](const SubtargetFeatureKV &each) { return StringRef(each.Key); }),
      ",");
}

unsigned Processor::getLanes(mlir::Type element) const {
  return vectorBytes / std::max(4u, getElementBytes(element));
}

unsigned Processor::getTileVectors(mlir::Type element,
                                   const IndexExpr &columns) const {
  int64_t most = vectorRegisters / 8;
  return std::clamp<int64_t>(
      columns.ceilDiv(getLanes(element)).getConstant().value_or(most), 1, most);
}

/// The emitters have already vectorized and unrolled, so a few cheap passes
/// achieve what the default pipeline would.
static void optimize(Module &module, TargetMachine *machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(
      passes, "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
              "scalarize-masked-mem-intrin,vector-combine,reassociate,"
              "loop-mssa(loop-rotate,licm),early-cse<memssa>,"
              "instcombine<no-verify-fixpoint>,adce,simplifycfg)"));
  passes.run(module, modules);
}

static Expected<std::string> linkObject(StringRef object) {
  SmallString<128> input, output;
  std::error_code code = sys::fs::createTemporaryFile("graft", "o", input);
  FileRemover inputRemover(input);
  if (!code)
    code = sys::fs::createTemporaryFile("graft", "so", output);
  FileRemover outputRemover(output);
  if (code)
    return createStringError("cannot create a temporary file: " +
                             code.message());
  if (Error error = writeToOutput(input, [&](raw_ostream &os) {
        os << object;
        return Error::success();
      }))
    return error;

  static std::mutex linkerIsGlobal;
  std::scoped_lock lock(linkerIsGlobal);
  // lld resets every command-line option that it can see, so it sees none.
  cl::SubCommand &options = cl::SubCommand::getTopLevel();
  SaveAndRestore named(options.OptionsMap, decltype(options.OptionsMap)());
  SaveAndRestore positional(options.PositionalOpts,
                            decltype(options.PositionalOpts)());
  std::string log;
  raw_string_ostream os(log);
  const char *arguments[] = {"ld.lld",      "-shared", "--threads=1",
                             input.c_str(), "-o",      output.c_str()};
  if (lld::lldMain(arguments, os, os, {{lld::Gnu, &lld::elf::link}}).retCode)
    return createStringError("linking failed: " + log);
  auto linked = MemoryBuffer::getFile(output);
  if (!linked)
    return createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

Expected<std::string> Processor::link(Module &module) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("prefer-vector-width", std::to_string(8 * vectorBytes));
    function.addFnAttr(Attribute::NoUnwind);
  }
  optimize(module, machine.get());

  SmallString<0> object;
  raw_svector_ostream os(object);
  legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, os, nullptr,
                                   CodeGenFileType::ObjectFile))
    return createStringError("LLVM cannot emit object files for this machine");
  passes.run(module);
  return linkObject(object);
}
