//===- graft-compile.cpp - Compiles IR to a .graft file -------------------===//

#include "../Save.h"
#include "../Tools.h"
#include "CacheKey.h"
#include "Delegates.h"
#include "Extensions.h"
#include "Progress.h"
#include "graft/Artifact/Writer.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Pipelines/Pipelines.h"
#include "graft/Pipelines/Source.h"
#include "graft/Support/Json.h"
#include "graft/Tuning/Cache.h"
#include "graft/Tuning/Passes.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace mlir;
using graft::Target;
namespace cl = llvm::cl;

namespace {
enum class Product : uint8_t { Artifact, Object, Ptx };

struct Options {
  cl::OptionCategory category{"Compilation"};
  cl::opt<std::string> input{cl::Positional, cl::desc("<text IR or bytecode>"),
                             cl::init("-"), cl::cat(category)};
  cl::opt<std::string> output{"o", cl::desc("The file to write"),
                              cl::value_desc("path"), cl::cat(category)};
  cl::opt<Target> target{"target", cl::desc("What to compile for"),
                         cl::init(Target::Cpu), graft::getTargetValues(),
                         cl::cat(category)};
  cl::opt<std::string> arch{
      "arch",
      cl::desc(
          "The processor (native by default) or GPU (sm_80; simulated, sm_90)"),
      cl::cat(category)};
  cl::opt<bool> fallback{"fallback",
                         cl::desc("Let PyTorch run what Graft cannot"),
                         cl::init(true), cl::cat(category)};
  cl::opt<bool> freeze{"freeze", cl::desc("Treat unwritten state as constant"),
                       cl::init(true), cl::cat(category)};
  cl::opt<std::string> random{
      "random",
      cl::desc("Who draws random numbers: PyTorch, or kernels (the default "
               "with no fallback)"),
      cl::value_desc("eager|native"), cl::cat(category)};
  cl::list<std::string> quantize{
      "quantize", cl::desc("Store the weights of some modules as integers"),
      cl::value_desc("selector=int8|w8a8|int4|none"), cl::cat(category)};
  cl::list<std::string> delegates{
      "delegate", cl::desc("Offer ops to a native delegate, or to its library"),
      cl::value_desc("name[,library=path][,modules=selector]..."
                     "[,min_region_size=count]"),
      cl::cat(category)};
  cl::opt<std::string> tune{
      "tune",
      cl::desc("Choose schedules by measuring, for 60 seconds by default"),
      cl::value_desc("seconds"), cl::ValueOptional, cl::cat(category)};
  cl::list<std::string> plugins{
      "load-pass-plugin",
      cl::desc("Load passes, and any dialects, from a library"),
      cl::value_desc("path"), cl::cat(category)};
  cl::list<std::string> passes{
      "passes", cl::desc("Run a pipeline at a point between the stages"),
      cl::value_desc("point=pipeline"), cl::cat(category)};
  cl::opt<Product> product{
      "emit", cl::desc("What to write"), cl::init(Product::Artifact),
      cl::values(clEnumValN(Product::Artifact, "artifact", "A .graft file"),
                 clEnumValN(Product::Object, "object",
                            "The kernels, as a cubin or a shared object"),
                 clEnumValN(Product::Ptx, "ptx", "The kernels, as PTX")),
      cl::cat(category)};
  cl::list<std::string> selectors{
      "select",
      cl::desc("Compile nothing, and print as JSON which selector governs each "
               "module"),
      cl::value_desc("selector"), cl::cat(category)};
  cl::opt<bool> listOperators{
      "list-operators",
      cl::desc("Print the PyTorch operators that have a rule"),
      cl::cat(category)};
};
} // namespace

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return failure();
}

static LogicalResult serialize(ModuleOp module, Product product,
                               raw_ostream &os) {
  if (product == Product::Artifact)
    return graft::writeArtifact(module, os);
  FailureOr<graft::DeviceCode> code = graft::getDeviceCode(module);
  if (succeeded(code))
    os << (product == Product::Ptx ? code->ptx : code->object);
  return code;
}

static LogicalResult printSelection(ModuleOp module,
                                    ArrayRef<std::string> selectors) {
  auto programs = graft::getEntryPoints(module);
  if (failed(programs))
    return failure();
  auto selection = graft::ModuleSelection::get(*programs, selectors);
  if (failed(selection))
    return failure();
  llvm::json::OStream json(llvm::outs(), /*IndentSize=*/2);
  DenseSet<Attribute> printed;
  json.object([&] {
    for (auto [scope, choice] : selection->getChoices())
      if (printed.insert(scope.getPath()).second)
        json.attribute(graft::toText(scope.getPath().getValue().str()),
                       graft::toText(selectors[choice.selector]));
  });
  llvm::outs() << '\n';
  return success();
}

static LogicalResult runPasses(ModuleOp module,
                               const graft::CompileOptions &settings) {
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  graft::buildCompilePipeline(passes, settings);
  applyDefaultTimingPassManagerCLOptions(passes);
  if (llvm::errs().is_displayed())
    passes.addInstrumentation(std::make_unique<graft::Progress>());
  return success(succeeded(applyPassManagerCLOptions(passes)) &&
                 succeeded(passes.run(module)));
}

static bool callsPyTorch(ModuleOp module) {
  WalkResult walk = module.walk([](graft::plan::CallOp call) {
    return call.getDelegate() == graft::kPyTorchDelegate
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

/// Whoever passes one of MLIR's or LLVM's flags wants the passes to run.
static bool hasDebuggingFlags(const Options &options) {
  return llvm::any_of(cl::getRegisteredOptions(), [&](const auto &entry) {
    return entry.second->getNumOccurrences() &&
           !llvm::is_contained(entry.second->Categories, &options.category);
  });
}

/// Gives nothing without the flag, and if its value is no time limit.
static std::optional<double> getTuningSeconds(const Options &options) {
  double seconds = graft::kDefaultTuningSeconds;
  if (!options.tune.getNumOccurrences() ||
      (!options.tune.empty() && !llvm::to_float(options.tune, seconds)) ||
      !std::isfinite(seconds) || seconds <= 0)
    return std::nullopt;
  return seconds;
}

/// A module from `graft-opt` may record its target, which flags override.
static graft::CompileOptions getSettings(const Options &options,
                                         ModuleOp module) {
  Target target = options.target;
  for (Target each : {Target::Cuda, Target::CudaSimulator})
    if (!options.target.getNumOccurrences() &&
        graft::getTarget(module) == graft::getName(each))
      target = each;
  return {target,
          graft::getArch(module, graft::getName(target), options.arch),
          options.fallback,
          options.freeze,
          llvm::to_vector(options.quantize),
          getTuningSeconds(options)};
}

static LogicalResult compile(const Options &options) {
  if (options.output.empty() && options.selectors.empty())
    return fail("name the file to write with -o");
  if (options.tune.getNumOccurrences() && !getTuningSeconds(options))
    return fail("--tune is '" + options.tune +
                "', but must be a positive number of seconds");
  auto text = graft::openSource(options.input);
  if (!text)
    return fail(llvm::toString(text.takeError()));

  DialectRegistry registry;
  graft::registerDialects(registry);
  if (llvm::Error error = graft::loadPlugins(options.plugins, registry))
    return fail(llvm::toString(std::move(error)));
  auto userPasses = graft::parseUserPasses(options.passes);
  if (!userPasses)
    return fail(llvm::toString(userPasses.takeError()));
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  StringRef source = (*text)->getBuffer();
  sources.AddNewSourceBuffer(std::move(*text), SMLoc());
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  // A location with a module but no line would be printed as raw IR.
  ScopedDiagnosticHandler lineless(&context, [&](Diagnostic &diagnostic) {
    Location location = diagnostic.getLocation();
    if (!isa<FusedLoc>(location) || location->findInstanceOf<FileLineColLoc>())
      return failure();
    diagnostics.emitDiagnostic(UnknownLoc::get(&context), diagnostic.str(),
                               diagnostic.getSeverity());
    return success();
  });
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return failure();
  if (!options.selectors.empty())
    return printSelection(*module, options.selectors);

  auto delegates =
      graft::applyDelegates(*module, options.delegates, options.freeze);
  if (!delegates)
    return fail(llvm::toString(delegates.takeError()));
  graft::CompileOptions settings = getSettings(options, *module);
  settings.userPasses = std::move(*userPasses);
  settings.random = options.random;
  if (options.product == Product::Ptx && settings.target != Target::Cuda)
    return fail("--emit=ptx needs --target=cuda");
  std::optional<graft::CacheEntry> entry;
  bool isPlanned = !module->getOps<graft::plan::ProgramOp>().empty();
  if (isPlanned && !options.passes.empty())
    return fail("the input is a plan already, so no passes would run on it");
  if (!options.fallback && callsPyTorch(*module))
    return fail("the plan has a region of PyTorch's, but fallback is off");
  if (options.product == Product::Artifact && !isPlanned &&
      !hasDebuggingFlags(options))
    entry.emplace("programs",
                  graft::getCacheKey(
                      (Twine(options.input) + "\n" + *delegates + source).str(),
                      *module, settings));
  std::string bytes = entry ? entry->read().value_or("") : "";
  if (bytes.empty()) {
    // A hit would not repeat a warning.
    std::atomic<bool> isQuiet = true;
    ScopedDiagnosticHandler listener(&context, [&](Diagnostic &) {
      isQuiet = false;
      return failure();
    });
    llvm::raw_string_ostream buffer(bytes);
    if ((!isPlanned && failed(runPasses(*module, settings))) ||
        failed(serialize(*module, options.product, buffer)))
      return failure();
    if (entry && isQuiet)
      entry->write(bytes);
  }
  if (auto problem = graft::save(options.output, bytes))
    return fail(*problem);
  return success();
}

int graftCompileMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  Options options;
  graft::registerPasses();
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv, "Graft's compiler\n");
  if (!options.listOperators)
    return failed(compile(options));
  for (StringRef name : graft::getLegalizableOperators())
    llvm::outs() << name << '\n';
  return 0;
}
