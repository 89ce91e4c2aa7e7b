//===- TuneSchedules.cpp - Choose schedules by measuring ------------------===//

#include "SharedLaunches.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Pipelines/CpuCodegen.h"
#include "graft/Tuning/Passes.h"

#include "mlir/IR/Remarks.h"

namespace graft {
#define GEN_PASS_DEF_TUNESCHEDULES
#include "graft/Tuning/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

std::string graft::describeTuningHardware(StringRef target) {
  return target == kCpuTarget ? describeCpuBench()
                              : GpuBench::describeHardware(target);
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

static void remarkOn(const Job &job) {
  func::FuncOp kernel = job.subject.kernel;
  const Finding &finding = job.finding;
  if (!finding.obstacle.empty())
    return remarkNotTuned(kernel, finding.obstacle);
  if (!finding.candidates && !finding.isFinal)
    return remarkNotTuned(kernel, finding.fault.empty() ? "the time ran out"
                                                        : finding.fault);
  bool isFaster = finding.schedule != job.standard;
  (isFaster ? remark::passed : remark::analysis)(
      kernel.getLoc(),
      nameRemark(isFaster ? "Tuned" : "DefaultKept", kernel.getName()))
      << remark::metric("Default", printTime(finding.defaultSeconds))
      << remark::metric("Best", printTime(finding.bestSeconds))
      << remark::metric("Launches", job.subject.launches)
      << remark::metric("Candidates", finding.candidates)
      << remark::metric("Dropped", finding.dropped)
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
      << remark::metric("Default", printTime(standard))
      << remark::metric("Best", printTime(best))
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
    GpuBench::getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(checkTimeLimit(seconds, getOperation().getLoc())) ||
        failed(tune()))
      signalPassFailure();
  }

  LogicalResult tune();

  SecondsSpent spent = std::make_shared<double>();
};
} // namespace

LogicalResult TuneSchedules::tune() {
  // Whatever came before, kernels get half of the time.
  Deadline deadline{std::max(seconds - *spent, seconds / 2), {}};
  ModuleOp module = getOperation();
  StringRef target = getTarget(module);
  bool isCpu = target.empty() || target == kCpuTarget;
  std::unique_ptr<Bench> bench =
      isCpu ? openCpuBench(module) : GpuBench::open(module, target, "");
  if (!bench)
    return failure();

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

  std::vector<Job> jobs;
  for (const Subject &subject : findSubjects(module)) {
    Job job(subject, *bench);
    if (given.contains(subject.kernel))
      remarkNotTuned(subject.kernel, "its schedule was given");
    else if (getNeighbours(job.standard).empty())
      remarkNotTuned(subject.kernel, "its schedule has nothing to vary");
    else if (job.work > 0)
      jobs.push_back(std::move(job));
  }
  if (failed(isCpu ? runJobs(jobs, *bench, deadline, seconds)
                   : runGpuJobs(jobs, module, static_cast<GpuBench &>(*bench),
                                deadline, seconds)))
    return failure();
  remarkOnAll(module, jobs);
  return success();
}

std::unique_ptr<Pass> graft::createTuneSchedules(TuneSchedulesOptions options,
                                                 SecondsSpent spent) {
  auto pass = std::make_unique<TuneSchedules>(options);
  pass->spent = std::move(spent);
  return pass;
}
