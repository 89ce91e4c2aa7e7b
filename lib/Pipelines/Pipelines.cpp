//===- Pipelines.cpp - Whole pipelines ------------------------------------===//

#include "graft/Pipelines/Pipelines.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Conversion/Passes.h"
#include "graft/Delegates/Passes.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Pipelines/CpuCodegen.h"
#include "graft/Pipelines/CudaCodegen.h"
#include "graft/Tuning/Passes.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace graft;

StringRef graft::getName(Target target) {
  static constexpr StringLiteral kNames[] = {kCpuTarget, kCudaTarget,
                                             kSimulatorTarget};
  return kNames[static_cast<size_t>(target)];
}

static void addSimplification(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

static void addUserPasses(OpPassManager &passes, const CompileOptions &options,
                          Point point) {
  for (const UserPasses &each : options.userPasses)
    if (each.point == point && failed(parsePassPipeline(each.pipeline, passes)))
      llvm::reportFatalUsageError("a pipeline of the user's does not parse");
}

static void addClaiming(OpPassManager &passes, const CompileOptions &options) {
  passes.addPass(createImportLinalg());
  // Delegates must know which inputs are constant before they claim.
  passes.addNestedPass<func::FuncOp>(createTagStaticMemory());
  passes.addPass(createTagConstants({options.freeze}));
  passes.addPass(
      createClaim({getName(options.target).str(), options.quantize}));
}

static void addOutlining(OpPassManager &passes, const CompileOptions &options) {
  passes.addNestedPass<func::FuncOp>(
      createLegalizeAten({options.fallback, options.random}));
  passes.addPass(createQuantize({options.quantize}));
  passes.addNestedPass<func::FuncOp>(createRecognize());
  addUserPasses(passes, options, Point::Legalized);
  passes.addPass(createFilterArguments());
  passes.addNestedPass<func::FuncOp>(createPartition());
  passes.addPass(createOutlineDelegates());
}

static void addPreparation(OpPassManager &passes,
                           const CompileOptions &options) {
  passes.addPass(createMergePaths());
  addClaiming(passes, options);
  addOutlining(passes, options);
}

static void addKernelFormation(OpPassManager &passes,
                               const CompileOptions &options) {
  bool isCpu = options.target == Target::Cpu;
  passes.addPass(
      createSetTarget({getName(options.target).str(), options.arch}));
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createGuardViews());
  functions.addPass(createUseChannelsLast());
  if (isCpu)
    functions.addPass(createUseWinograd());
  functions.addPass(createFindKeyRanges());
  // Attention is split while its softmax can still be decomposed.
  if (isCpu)
    functions.addPass(createSplitKeysForCpu());
  functions.addPass(createDecompose({/*keepAttention=*/isCpu,
                                     /*keepGpuAttention=*/!isCpu,
                                     /*keepPartialSorts=*/isCpu}));
  addSimplification(functions);
  functions.addPass(createNarrowGathers());
  // The CPU packs the parts of a product, and leaves thin ones whole.
  if (isCpu)
    functions.addPass(createSplitReductions());
  functions.addPass(createRecomputeOperands());
  if (isCpu)
    functions.addPass(createPackForCpu({options.arch}));
  functions.addPass(createReduceThinProducts());
  if (!isCpu)
    functions.addPass(createSplitReductions());
  addSimplification(functions);
  functions.addPass(createConvertGraftToLinalg());
  passes.addPass(createFuse({/*forGpu=*/!isCpu}));
  passes.addPass(createFuseSiblings());
  passes.addPass(createAssignDestinations());
  passes.addPass(createMergeKernels());
}

void graft::buildCompilePipeline(OpPassManager &passes,
                                 const CompileOptions &options) {
  auto spent = std::make_shared<double>();
  passes.addPass(createMergePaths());
  addUserPasses(passes, options, Point::Imported);
  addClaiming(passes, options);
  if (options.tuningSeconds && options.target != Target::Cpu)
    passes.addPass(createTuneClaims({getName(options.target).str(),
                                     options.arch, *options.tuningSeconds / 2},
                                    spent));
  addOutlining(passes, options);
  addUserPasses(passes, options, Point::Prepared);
  passes.addPass(createExplain({"attach"}));
  addKernelFormation(passes, options);
  addUserPasses(passes, options, Point::Fused);
  passes.addPass(options.tuningSeconds
                     ? createTuneSchedules({*options.tuningSeconds}, spent)
                     : createChooseSchedules());
  addUserPasses(passes, options, Point::Scheduled);
  passes.addPass(createFormSweeps());
  if (options.target == Target::Cpu)
    buildCpuCodegenPipeline(passes, options.arch);
  else
    buildCudaCodegenPipeline(passes, options.arch,
                             options.target == Target::CudaSimulator);
  passes.addPass(createConvertGraftToPlan());
  passes.addNestedPass<plan::ProgramOp>(plan::createAssignSlots());
  addUserPasses(passes, options, Point::Planned);
}

llvm::cl::ValuesClass graft::getTargetValues() {
  return llvm::cl::values(
      clEnumValN(Target::Cpu, "cpu", "This kind of processor"),
      clEnumValN(Target::Cuda, "cuda", "An NVIDIA GPU"),
      clEnumValN(Target::CudaSimulator, "cuda-sim",
                 "CUDA kernels, run on the processor"));
}

namespace {
struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<Target> target{*this, "target", llvm::cl::desc("What to compile for"),
                        llvm::cl::init(Target::Cpu), getTargetValues()};
  Option<std::string> arch{*this, "arch",
                           llvm::cl::desc("The processor or GPU architecture")};
  Option<bool> fallback{*this, "fallback",
                        llvm::cl::desc("Let PyTorch run what Graft cannot"),
                        llvm::cl::init(true)};
  Option<bool> freeze{*this, "freeze",
                      llvm::cl::desc("Treat unwritten state as constant"),
                      llvm::cl::init(true)};
  Option<std::string> random{
      *this, "random",
      llvm::cl::desc("Who draws random numbers: eager or native")};
  ListOption<std::string> quantize{
      *this, "quantize", llvm::cl::desc("SELECTOR=int8, w8a8, int4 or none")};
};
} // namespace

static void registerPipeline(StringRef name, StringRef description,
                             void (*build)(OpPassManager &,
                                           const CompileOptions &)) {
  PassPipelineRegistration<PipelineOptions>(
      name, description,
      [=](OpPassManager &passes, const PipelineOptions &given) {
        build(passes, {given.target, given.arch, given.fallback, given.freeze,
                       llvm::to_vector(given.quantize),
                       /*tuningSeconds=*/std::nullopt, /*userPasses=*/{},
                       given.random});
      });
}

void graft::registerPasses() {
  registerGraftTransformsPasses();
  registerGraftDelegatesPasses();
  registerGraftConversionPasses();
  registerGraftCodegenPasses();
  registerGraftTuningPasses();
  plan::registerPlanPasses();

  registerTransformsPasses();
  registerConvertGpuOpsToNVVMOps();
  registerConvertToLLVMPass();
  registerReconcileUnrealizedCastsPass();
  registerSCFToControlFlowPass();

  registerPipeline("graft-prepare",
                   "Legalize, filter, tag, and split out delegate regions",
                   addPreparation);
  registerPipeline("graft-form-kernels",
                   "Lower typed ops and fuse them into kernels",
                   addKernelFormation);
  registerPipeline("graft-compile", "Compile a program to a plan and a binary",
                   buildCompilePipeline);
}
