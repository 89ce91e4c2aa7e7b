//===- TuneSchedules.cpp - Choose schedules by measuring ------------------===//

#include "Search.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Pipelines/CpuCodegen.h"
#include "graft/Tuning/Passes.h"

#include "mlir/IR/Remarks.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Threading.h"
#include "llvm/TargetParser/Host.h"

namespace graft {
#define GEN_PASS_DEF_TUNESCHEDULES
#include "graft/Tuning/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

unsigned graft::getTuningThreads() {
  std::string given =
      llvm::sys::Process::GetEnv("OMP_NUM_THREADS").value_or("");
  unsigned threads = 0;
  // The list's other numbers are for nested regions.
  llvm::to_integer(StringRef(given).split(',').first.trim(), threads, 10);
  return threads ? threads
                 : llvm::hardware_concurrency().compute_thread_count();
}

namespace {
/// What the calls of a module's programs launch.
struct Usage {
  explicit Usage(ModuleOp module);

  llvm::MapVector<func::FuncOp, Subject> subjects;
  size_t weightBytes = 0;
};

/// One kernel to be tuned.
struct Job {
  Job(Subject subject, unsigned threads);

  Subject subject;
  Attribute standard;
  /// A guess at its operations in all launches, which needs no measuring.
  double work;
  FindingCache cache;
  Finding finding;
  bool isCached = false;
  std::unique_ptr<Search> search;
};
} // namespace

static bool isState(Value value) {
  func::FuncOp program = getFunctionOfArgument(value);
  return program &&
         program.getArgAttr(cast<BlockArgument>(value).getArgNumber(),
                            attr::kStatic);
}

Usage::Usage(ModuleOp module) {
  SymbolTable kernels(module);
  DenseSet<Value> weights;
  for (func::FuncOp program : getPrograms(module)) {
    FrozenValues frozen(program, &kernels);
    program.walk([&](LaunchOp launch) {
      if (launch.getNumResults() && frozen.contains(launch.getResult(0)))
        return;
      auto kernel = kernels.lookup<func::FuncOp>(launch.getKernel());
      Subject &subject = subjects[kernel];
      subject.kernel = kernel;
      subject.weights.resize(kernel.getNumArguments());
      ++subject.launches;
      for (auto [number, input] : llvm::enumerate(launch.getInputs())) {
        if (!frozen.contains(input) && !isState(input))
          continue;
        subject.weights.set(number);
        if (weights.insert(input).second)
          weightBytes += getArgumentBytes(kernel, number);
      }
    });
  }
}

Job::Job(Subject given, unsigned threads)
    : subject(std::move(given)),
      standard(subject.kernel->getAttr(attr::kSchedule)),
      cache(subject.kernel, threads) {
  Kernel kernel(subject.kernel);
  work = static_cast<double>(kernel.ranges.getHint(kernel.estimateWork())) *
         subject.launches;
  finding.schedule = standard;
}

/// Takes what the cache has. A search that ran out of time goes on only if the
/// kernel's share of the time is now clearly larger.
static void consultCache(MutableArrayRef<Job> jobs, double seconds) {
  constexpr double kClearlyMoreTime = 1.5;
  double total = 0;
  for (const Job &job : jobs)
    total += job.work;
  for (Job &job : jobs) {
    double allowance = seconds * (job.work / total);
    std::optional<Finding> known = job.cache.read();
    if (known && isLegal({job.subject.kernel, known->schedule})) {
      job.finding = *known;
      job.isCached =
          known->isFinal || allowance < kClearlyMoreTime * known->allowance;
    }
    job.finding.allowance = allowance;
  }
}

/// Times the default schedules, in at most half of the time. The jobs come in
/// order of their work, so any that are left out matter least.
static LogicalResult beginSearches(ArrayRef<Job *> jobs, Session &session) {
  while (!jobs.empty() && session.getSecondsLeft() > session.seconds / 2) {
    ArrayRef<Job *> batch = jobs.take_front(kBatchSize);
    jobs = jobs.drop_front(batch.size());
    auto variants = compileVariants(llvm::map_to_vector(batch, [](Job *job) {
      return Request{job->subject.kernel, job->standard};
    }));
    if (failed(variants))
      return failure();
    for (auto [job, variant] : llvm::zip_equal(batch, *variants))
      if (!session.isOver())
        job->search = std::make_unique<Search>(job->subject, variant,
                                               job->finding.schedule, session);
  }
  return success();
}

static void continueSearches(ArrayRef<Job *> jobs, const Session &session) {
  // A step that the limit would cut short is not begun.
  for (double lastStep = 0; session.getSecondsLeft() > lastStep;) {
    Search *next = nullptr;
    for (const Job *job : jobs)
      if (job->search && !job->search->getFinding().isFinal &&
          (!next || job->search->getPriority() > next->getPriority()))
        next = job->search.get();
    if (!next)
      return;
    Stopwatch clock;
    next->step();
    lastStep = clock.getSeconds();
  }
}

static void conclude(Job &job) {
  // An earlier finding stands until the new search has measured it again.
  if (job.search && (job.search->getSteps() || !job.finding.candidates)) {
    double allowance = job.finding.allowance;
    job.finding = job.search->getFinding();
    job.finding.allowance = allowance;
  }
  if (!job.isCached)
    job.cache.write(job.finding);
  job.subject.kernel->setAttr(attr::kSchedule, job.finding.schedule);
}

static remark::RemarkOpts nameRemark(StringRef name, StringRef function = "") {
  return remark::RemarkOpts::name(name)
      .category("graft-tune-schedules")
      .function(function);
}

static void remarkNotTuned(func::FuncOp kernel, StringRef reason) {
  remark::missed(kernel.getLoc(), nameRemark("NotTuned", kernel.getName()))
      << remark::reason("{0}", reason);
}

static auto describeTime(StringRef name, double seconds) {
  return remark::metric(name, llvm::formatv("{0:f2} us", 1e6 * seconds).str());
}

static void remarkOn(const Job &job) {
  func::FuncOp kernel = job.subject.kernel;
  const Finding &finding = job.finding;
  if (!finding.obstacle.empty())
    return remarkNotTuned(kernel, finding.obstacle);
  if (!finding.candidates && !finding.isFinal)
    return remarkNotTuned(kernel, "the time ran out");
  bool isFaster = finding.schedule != job.standard;
  (isFaster ? remark::passed : remark::analysis)(
      kernel.getLoc(),
      nameRemark(isFaster ? "Tuned" : "DefaultKept", kernel.getName()))
      << describeTime("Default", finding.defaultSeconds)
      << describeTime("Best", finding.bestSeconds)
      << remark::metric("Launches", job.subject.launches)
      << remark::metric("Candidates", finding.candidates)
      << remark::metric("Finished", finding.isFinal)
      << remark::metric("Cached", job.isCached)
      << remark::metric("Schedule", printSchedule(finding.schedule));
}

static void remarkOnAll(ModuleOp module, ArrayRef<Job> jobs) {
  double standard = 0, best = 0;
  int64_t measured = 0;
  for (const Job &job : jobs) {
    remarkOn(job);
    standard += job.finding.defaultSeconds * job.subject.launches;
    best += job.finding.bestSeconds * job.subject.launches;
    measured += job.search != nullptr;
  }
  remark::analysis(module.getLoc(), nameRemark("Total"))
      << describeTime("Default", standard) << describeTime("Best", best)
      << remark::metric("Kernels", jobs.size())
      << remark::metric("Measured", measured);
}

namespace {
struct TuneSchedules : graft::impl::TuneSchedulesBase<TuneSchedules> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes(ModuleOp::getOperationName());
    buildCpuCodegenPipeline(passes, "");
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(checkRequest()) || failed(tune()))
      signalPassFailure();
  }

  LogicalResult checkRequest();
  LogicalResult tune();
};
} // namespace

LogicalResult TuneSchedules::checkRequest() {
  ModuleOp module = getOperation();
  if (!(seconds > 0) || std::isinf(seconds))
    return emitError(module.getLoc(), "the time limit for tuning must be a "
                                      "positive number of seconds");
  StringRef target = getTarget(module);
  if (!target.empty() && target != kCpuTarget)
    return emitError(module.getLoc())
           << "tuning is for the target cpu, not for " << target;
  std::string arch = getArch(module, kCpuTarget, "");
  StringRef host = llvm::sys::getHostCPUName();
  if (arch != "native" && arch != host)
    return emitError(module.getLoc())
           << "tuning runs kernels on this machine, whose processor is " << host
           << ", so it cannot be done for " << arch;
  return success();
}

LogicalResult TuneSchedules::tune() {
  Stopwatch clock;
  ModuleOp module = getOperation();
  SmallVector<func::FuncOp> kernels = getKernels(module);
  DenseSet<Operation *> given;
  for (func::FuncOp kernel : kernels)
    if (kernel->hasAttr(attr::kSchedule))
      given.insert(kernel);
  OpPassManager heuristics(ModuleOp::getOperationName());
  heuristics.addPass(createChooseSchedules());
  if (failed(runPipeline(heuristics, module)))
    return failure();
  if (!kernels.empty() && given.size() == kernels.size())
    emitWarning(module.getLoc(),
                "nothing is tuned, since every kernel has a schedule already");

  Usage usage(module);
  Session session{seconds, getTuningThreads(), WeightStream(usage.weightBytes),
                  clock};
  std::vector<Job> jobs;
  for (auto &[kernel, subject] : usage.subjects) {
    Job job(subject, session.threads);
    if (given.contains(kernel))
      remarkNotTuned(kernel, "its schedule was given");
    else if (getNeighbours(job.standard).empty())
      remarkNotTuned(kernel, "its schedule has nothing to vary");
    else if (job.work > 0)
      jobs.push_back(std::move(job));
  }
  llvm::sort(
      jobs, [](const Job &lhs, const Job &rhs) { return lhs.work > rhs.work; });
  consultCache(jobs, seconds);
  auto open = llvm::filter_to_vector(llvm::make_pointer_range(jobs),
                                     [](Job *job) { return !job->isCached; });
  if (failed(beginSearches(open, session)))
    return failure();
  continueSearches(open, session);
  llvm::for_each(jobs, conclude);
  remarkOnAll(module, jobs);
  return success();
}
