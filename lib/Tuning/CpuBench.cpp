//===- CpuBench.cpp - Times kernels on this machine's processor -----------===//

#include "../Runtime/CpuQueue.h"
#include "Bench.h"
#include "Loader.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Pipelines/CpuCodegen.h"

#include "llvm/Support/Process.h"
#include "llvm/Support/Threading.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

/// OpenMP's default, which a call of the runtime has too.
static unsigned getThreads() {
  std::string given =
      llvm::sys::Process::GetEnv("OMP_NUM_THREADS").value_or("");
  unsigned threads = 0;
  // The list's other numbers are for nested regions.
  llvm::to_integer(StringRef(given).split(',').first.trim(), threads, 10);
  return threads ? threads
                 : llvm::hardware_concurrency().compute_thread_count();
}

namespace {
/// A kernel that is loaded into this process.
struct CpuCode : Code {
  plan::KernelAttr launch;
  runtime::CpuQueue::Kernel entry = nullptr;
  std::shared_ptr<runtime::SharedObject> object;
};

/// It runs variants on the runtime's own queue and threads.
class CpuTrial : public Trial {
public:
  CpuTrial(const Subject &subject, WeightStream &weights);

private:
  struct Input {
    Type element;
    size_t bytes;
    /// Without memory for a weight, which comes from the stream.
    Buffer buffer;
  };

  void fillInputs(int64_t bound) override;
  bool runFromStart(const Code &code) override;
  double run(const Code &code, int64_t count) override;

  WeightStream &weights;
  std::vector<Input> inputs;
  unsigned threads = getThreads();
  int32_t status = 0;
};

class CpuBench : public Bench {
public:
  explicit CpuBench(size_t weightBytes) : weights(weightBytes) {}

  std::string describe() const override { return describeCpuBench(); }
  FailureOr<SmallVector<Variant>> compile(ArrayRef<Request> requests) override;
  std::unique_ptr<Trial> prepare(const Subject &subject) override {
    return std::make_unique<CpuTrial>(subject, weights);
  }

private:
  WeightStream weights;
};
} // namespace

CpuTrial::CpuTrial(const Subject &subject, WeightStream &weights)
    : Trial(subject.kernel, /*launches=*/1), weights(weights) {
  func::FuncOp kernel = subject.kernel;
  for (auto [number, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    Input input{getElementTypeOrSelf(type), getArgumentBytes(kernel, number),
                Buffer()};
    if (subject.weights[number] && WeightStream::supplies(input.element))
      weights.reserve(input.element, input.bytes);
    else
      input.buffer = Buffer(input.element, input.bytes);
    inputs.push_back(std::move(input));
  }
}

void CpuTrial::fillInputs(int64_t bound) {
  for (Input &input : inputs)
    if (input.buffer.data())
      input.buffer.fill(bound);
}

bool CpuTrial::runFromStart(const Code &code) {
  weights.rewind();
  for (Buffer &result : results)
    result.clear();
  run(code, 1);
  return std::exchange(status, 0) == 0;
}

/// No result replaces an input, so every launch reads the same values.
double CpuTrial::run(const Code &code, int64_t count) {
  const auto &kernel = static_cast<const CpuCode &>(code);
  plan::KernelAttr launch = kernel.launch;
  int64_t tasks = ranges.getHint(launch.getTasks().getValue());
  int64_t work = ranges.getHint(launch.getWork().getValue());
  runtime::CpuQueue queue;
  for (int64_t done = 0; tasks > 0 && done < count; ++done) {
    std::vector<int64_t> parameters;
    auto pass = [&](void *address) {
      parameters.push_back(reinterpret_cast<intptr_t>(address));
    };
    for (const Input &input : inputs)
      pass(input.buffer.data() ? input.buffer.data()
                               : weights.take(input.element, input.bytes));
    for (const Buffer &result : results)
      pass(result.data());
    if (launch.getChecks())
      pass(&status);
    for (int32_t symbol : launch.getSymbols().asArrayRef())
      parameters.push_back(ranges.getHint(IndexExpr::symbol(symbol)));
    queue.add(kernel.entry, parameters, tasks, work, /*fault=*/nullptr,
              /*isJoined=*/false);
  }
  Stopwatch clock;
  queue.run(threads);
  return clock.getSeconds();
}

/// The kernels go into one module, and so share the cost of linking.
FailureOr<SmallVector<Variant>> CpuBench::compile(ArrayRef<Request> requests) {
  OwningOpRef<ModuleOp> module =
      createModuleLike(requests.front().subject->kernel);
  for (const Request &request : requests)
    addKernel(*module, request);
  auto passes = PassManager::on<ModuleOp>(module->getContext());
  // The winner is verified when the whole program is compiled.
  passes.enableVerifier(false);
  buildCpuCodegenPipeline(passes, "native");
  if (failed(passes.run(*module)))
    return failure();

  std::string problem;
  std::shared_ptr<runtime::SharedObject> object = loadCode(
      module->lookupSymbol<plan::BinaryOp>(kKernelModule).getObject(), problem);
  if (!object)
    return emitError(module->getLoc(), "tuning must run code, but ") << problem;
  SmallVector<Variant> variants;
  for (auto [request, kernel] :
       llvm::zip_equal(requests, getKernels(*module))) {
    auto code = std::make_shared<CpuCode>();
    code->launch = kernel->getAttrOfType<plan::KernelAttr>(plan::kKernelConfig);
    code->entry = reinterpret_cast<runtime::CpuQueue::Kernel>(
        object->find(kernel.getName().str().c_str()));
    code->object = object;
    variants.push_back({request.schedule, code});
  }
  return variants;
}

std::string tuning::describeCpuBench() {
  return describeHostProcessor() + " " + std::to_string(getThreads());
}

std::unique_ptr<Bench> tuning::openCpuBench(ModuleOp module) {
  std::string arch = getArch(module, kCpuTarget, "");
  StringRef host = llvm::sys::getHostCPUName();
  if (arch == "native" || arch == host)
    return std::make_unique<CpuBench>(countWeightBytes(module));
  emitError(module.getLoc())
      << "tuning runs kernels on this machine, whose processor is " << host
      << ", so it cannot be done for " << arch;
  return nullptr;
}
