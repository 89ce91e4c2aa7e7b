//===- GpuBench.cpp - Times kernels on a GPU or its simulator -------------===//

#include "GpuBench.h"
#include "GpuIdentity.h"
#include "graft/Artifact/Writer.h"
#include "graft/Codegen/Stages.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Conversion/Passes.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Pipelines/CudaCodegen.h"
#include "graft/Target/Hardware.h"
#include "graft/Tuning/Cache.h"

#include "mlir/IR/Threading.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

static LogicalResult checkGpu(StringRef target, StringRef arch,
                              Location location) {
  llvm::Expected<const Gpu &> wanted = Gpu::get(arch);
  if (!wanted)
    return emitError(location, llvm::toString(wanted.takeError()));
  if (target == kSimulatorTarget)
    return success();
  llvm::Expected<GpuIdentity> gpu = identifyGpu();
  if (!gpu)
    return emitError(location, "tuning for cuda runs kernels, so it needs an "
                               "NVIDIA GPU with its driver, but ")
           << llvm::toString(gpu.takeError());
  // Architectures that share an entry of the table get the same code.
  llvm::Expected<const Gpu &> found = Gpu::get(gpu->arch);
  if (!found)
    return emitError(location, llvm::toString(found.takeError()));
  if (&*found != &*wanted)
    return emitError(location, "tuning runs kernels on this machine, whose ")
           << "GPU is an " << gpu->arch << " (" << gpu->name
           << "), so it cannot be done for " << arch;
  return success();
}

std::unique_ptr<GpuBench> GpuBench::open(ModuleOp module, StringRef target,
                                         StringRef arch) {
  std::string chosen = getArch(module, target, arch);
  if (failed(checkGpu(target, chosen, module.getLoc())))
    return nullptr;
  return std::make_unique<GpuBench>(target, chosen, countWeightBytes(module));
}

std::string GpuBench::describeHardware(StringRef target) {
  if (target == kSimulatorTarget)
    return "simulator " + describeHostProcessor();
  std::optional<GpuIdentity> gpu = llvm::expectedToOptional(identifyGpu());
  return gpu ? llvm::formatv("{0} {1} {2}", gpu->name, gpu->arch,
                             gpu->multiprocessors)
                   .str()
             : "";
}

GpuBench::GpuBench(StringRef target, std::string arch, size_t weightBytes)
    : isSimulated(target == kSimulatorTarget), arch(std::move(arch)),
      description(describeHardware(target) + " " + this->arch),
      weightBytes(weightBytes), memory(isSimulated) {
  if (!isSimulated)
    for (const std::string &file : getCudaToolkitFiles())
      description += " " + describeFile(file);
}

static void addHarnessPasses(OpPassManager &passes, const std::string &arch,
                             bool isSimulated) {
  buildCudaCodegenPipeline(passes, arch, isSimulated);
  passes.addPass(createConvertGraftToPlan());
  passes.addNestedPass<plan::ProgramOp>(plan::createAssignSlots());
}

void GpuBench::getDependentDialects(DialectRegistry &registry) {
  for (bool isSimulated : {false, true}) {
    OpPassManager passes(ModuleOp::getOperationName());
    addHarnessPasses(passes, "", isSimulated);
    passes.getDependentDialects(registry);
  }
}

Repetition GpuBench::chooseRepetition(func::FuncOp round) const {
  // Every launch in the simulator is long.
  constexpr int64_t kMaxRounds = 256, kMaxSimulatedRounds = 4;
  return Repetition::choose(round, weightBytes,
                            isSimulated ? kMaxSimulatedRounds : kMaxRounds);
}

SmallVector<Variant>
GpuBench::compile(ArrayRef<OwningOpRef<ModuleOp>> harnesses,
                  ArrayRef<GraftDelegate> delegates) const {
  MLIRContext *context = harnesses.front().get().getContext();
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  SmallVector<Variant> variants(harnesses.size());
  parallelFor(context, 0, harnesses.size(), [&](size_t number) {
    ModuleOp harness = *harnesses[number];
    auto passes = PassManager::on<ModuleOp>(context);
    // The winner's code is verified when the whole program is compiled.
    passes.enableVerifier(false);
    addHarnessPasses(passes, arch, isSimulated);
    std::string bytes;
    llvm::raw_string_ostream os(bytes);
    GraftProgram *program = nullptr;
    if (failed(verify(harness)) || failed(passes.run(harness)) ||
        failed(writeArtifact(harness, os)) ||
        graftProgramLoad(bytes.data(), bytes.size(), &program) != GRAFT_OK)
      return;
    auto code = std::make_shared<GpuCode>();
    code->program.reset(program);
    code->delegates = delegates;
    variants[number].code = code;
  });
  return variants;
}

FailureOr<SmallVector<Variant>> GpuBench::compile(ArrayRef<Request> requests) {
  SmallVector<OwningOpRef<ModuleOp>> harnesses;
  for (const Request &request : requests) {
    OwningOpRef<ModuleOp> module = createRound(request);
    func::FuncOp round = getPrograms(*module).front();
    harnesses.push_back(createHarness(round, chooseRepetition(round)));
  }
  SmallVector<Variant> variants = compile(harnesses, /*delegates=*/{});
  for (auto [variant, request] : llvm::zip_equal(variants, requests))
    variant.schedule = request.schedule;
  return variants;
}

std::unique_ptr<Trial> GpuBench::prepare(const Subject &subject) {
  OwningOpRef<ModuleOp> module =
      createRound(Request{&subject, subject.kernel->getAttr(attr::kSchedule)});
  func::FuncOp round = getPrograms(*module).front();
  return std::make_unique<GpuTrial>(round, chooseRepetition(round), memory);
}
