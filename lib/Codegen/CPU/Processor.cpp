//===- Processor.cpp - The CPU that code is compiled for ------------------===//

#include "Processor.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Support/ReplaceFile.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/Transforms/Utils/SplitModule.h"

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

std::string graft::describeHostProcessor() {
  SmallVector<std::string> names;
  for (const auto &[name, enabled] : sys::getHostCPUFeatures())
    if (enabled)
      names.push_back(name.str());
  sort(names);
  return (sys::getHostCPUName() + " " + join(names, ",")).str();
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

/// Replaces bitcode with an object file. It shares nothing with other threads.
static Error compile(SmallString<0> &code, const TargetMachine &like) {
  LLVMContext context;
  std::unique_ptr<Module> module =
      cantFail(parseBitcodeFile(MemoryBufferRef(code, "kernels"), context));
  std::unique_ptr<TargetMachine> machine(like.getTarget().createTargetMachine(
      like.getTargetTriple(), like.getTargetCPU(),
      like.getTargetFeatureString(), TargetOptions(), Reloc::PIC_));
  optimize(*module, machine.get());
  code.clear();
  raw_svector_ostream os(code);
  legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, os, nullptr,
                                   CodeGenFileType::ObjectFile))
    return createStringError("LLVM cannot emit object files for this machine");
  passes.run(*module);
  return Error::success();
}

static Expected<std::string> linkObjects(ArrayRef<SmallString<0>> objects) {
  SmallString<128> folder;
  if (std::error_code code = sys::fs::createUniqueDirectory("graft", folder))
    return createStringError("cannot create a temporary folder: " +
                             code.message());
  scope_exit remove([&] { (void)sys::fs::remove_directories(folder); });
  std::string output = (folder + "/kernels.so").str();
  SmallVector<std::string> words{"ld.lld", "-shared", "--threads=1", "-o",
                                 output};
  for (const SmallString<0> &object : objects) {
    words.push_back((folder + "/" + Twine(words.size()) + ".o").str());
    if (Error error = graft::replaceFile(words.back(), object))
      return error;
  }

  static std::mutex linkerIsGlobal;
  std::scoped_lock lock(linkerIsGlobal);
  // lld resets every command-line option that it can see, so it sees none.
  cl::SubCommand &options = cl::SubCommand::getTopLevel();
  SaveAndRestore named(options.OptionsMap, decltype(options.OptionsMap)());
  SaveAndRestore positional(options.PositionalOpts,
                            decltype(options.PositionalOpts)());
  std::string log;
  raw_string_ostream os(log);
  auto arguments = map_to_vector(
      words, [](const std::string &word) { return word.c_str(); });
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

  // The parts do not follow the number of cores, so the code does not either.
  constexpr size_t kFunctionsPerPart = 4, kMaxParts = 16;
  SmallVector<SmallString<0>> parts;
  SplitModule(
      module,
      std::clamp<size_t>(module.size() / kFunctionsPerPart, 1, kMaxParts),
      [&](std::unique_ptr<Module> part) {
        raw_svector_ostream os(parts.emplace_back());
        WriteBitcodeToFile(*part, os);
      },
      /*PreserveLocals=*/false, /*RoundRobin=*/true);
  if (Error error = parallelForEachError(
          parts, [&](SmallString<0> &part) { return compile(part, *machine); }))
    return error;
  return linkObjects(parts);
}
