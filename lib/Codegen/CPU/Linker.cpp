//===- Linker.cpp - Optimizes LLVM IR and links a shared object -----------===//

#include "ConstantMasks.h"
#include "Processor.h"
#include "graft/Support/ReplaceFile.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;
using graft::Processor;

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
  for_each(module, graft::unmaskStores);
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
  scope_exit remove([&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string output = (folder + "/kernels.so").str();
  SmallVector<std::string> words{"ld.lld", "-shared", "--threads=1", "-o",
                                 output};
  for (const SmallString<0> &object : objects) {
    words.push_back((folder + "/" + Twine(words.size()) + ".o").str());
    if (auto problem = graft::replaceFile(words.back(), object.str()))
      return createStringError(*problem);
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
    function.addFnAttr("prefer-vector-width",
                       std::to_string(8 * family->vectorBytes));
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
