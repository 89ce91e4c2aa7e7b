//===- SharedLaunches.cpp - Tunes kernels that share a launch -------------===//

#include "SharedLaunches.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

/// The kernels of one launch, in order.
using Group = SmallVector<Subject, 0>;

/// Adds each distinct launch of several kernels that the module would have.
static void findGroups(ModuleOp module, std::vector<Group> &groups) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  OwningOpRef<ModuleOp> copy = module.clone();
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createEmitGpu());
  passes.addPass(createBatchLaunches());
  // The compilation itself will say what is wrong.
  if (failed(passes.run(*copy)))
    return;
  std::vector<SmallVector<StringRef>> launches;
  copy->walk([&](LaunchOp launch) {
    if (!launch->hasAttr(plan::kJoined))
      launches.emplace_back();
    launches.back().push_back(launch.getKernel());
  });
  llvm::StringMap<Subject> subjects;
  for (Subject &subject : findSubjects(module))
    subjects[subject.kernel.getName()] = subject;
  std::set<SmallVector<StringRef>> seen;
  for (const SmallVector<StringRef> &names : launches)
    if (names.size() > 1 && seen.insert(names).second)
      groups.push_back(llvm::map_to_vector<0>(
          names, [&](StringRef name) { return subjects.at(name); }));
}

namespace {
/// A shared launch as a round with the default schedules, and with the tuned.
struct Comparison {
  const Group *group;
  OwningOpRef<ModuleOp> standard, tuned;
  OutcomeCache cache;
};

class Reviewer {
public:
  Reviewer(MutableArrayRef<Job> all, GpuBench &bench, const Deadline &deadline)
      : bench(bench), deadline(deadline) {
    for (Job &job : all)
      jobs[job.subject.kernel] = &job;
  }

  /// Gives whether any kernel has returned to its default, which changes the
  /// other launches that it is in.
  bool review(ArrayRef<Group> groups);

private:
  /// Nothing if no schedule has changed, or if these have been compared.
  std::optional<Comparison> compare(const Group &group);
  void measure(ArrayRef<Comparison> batch);
  void judge(const Group &group, const std::optional<Outcome> &outcome);

  GpuBench &bench;
  const Deadline &deadline;
  DenseMap<Operation *, Job *> jobs;
  std::set<std::pair<const Group *, std::string>> compared;
  bool hasReverted = false;
};
} // namespace

static func::FuncOp getRound(const OwningOpRef<ModuleOp> &module) {
  return getPrograms(*module).front();
}

std::optional<Comparison> Reviewer::compare(const Group &group) {
  SmallVector<Request> standard, tuned;
  std::string key = bench.describe();
  bool hasChanged = false;
  for (const Subject &subject : group) {
    Attribute schedule = subject.kernel->getAttr(attr::kSchedule);
    Job *job = jobs.lookup(subject.kernel);
    tuned.push_back({&subject, schedule});
    standard.push_back({&subject, job ? job->standard : schedule});
    hasChanged |= standard.back().schedule != schedule;
    key += describeFunction(subject.kernel);
  }
  if (!hasChanged || !compared.emplace(&group, key).second)
    return std::nullopt;
  OwningOpRef<ModuleOp> module = createRound(standard);
  OutcomeCache cache(getRound(module), key);
  return Comparison{&group, std::move(module), createRound(tuned), cache};
}

void Reviewer::judge(const Group &group,
                     const std::optional<Outcome> &outcome) {
  if (outcome && outcome->isWon)
    return;
  for (const Subject &subject : group) {
    Job *job = jobs.lookup(subject.kernel);
    if (!job || job->finding.schedule == job->standard)
      continue;
    subject.kernel->setAttr(attr::kSchedule, job->standard);
    job->finding.schedule = job->standard;
    job->finding.bestSeconds = job->finding.defaultSeconds;
    job->finding.obstacle =
        outcome ? "the launch that it shares is faster with the defaults"
                : "the launch that it shares could not be timed";
    hasReverted = true;
  }
}

void Reviewer::measure(ArrayRef<Comparison> batch) {
  SmallVector<OwningOpRef<ModuleOp>> harnesses;
  for (const Comparison &each : batch)
    for (func::FuncOp round : {getRound(each.standard), getRound(each.tuned)})
      harnesses.push_back(createHarness(round, bench.chooseRepetition(round)));
  SmallVector<Variant> variants = bench.compile(harnesses, /*delegates=*/{});
  for (auto [number, each] : llvm::enumerate(batch)) {
    const Variant &standard = variants[2 * number];
    func::FuncOp round = getRound(each.standard);
    GpuTrial trial(round, bench.chooseRepetition(round), bench.getMemory());
    std::optional<Duel> duel;
    if (trial.calibrate(standard))
      duel = trial.duel(variants[2 * number + 1], standard, deadline);
    std::optional<Outcome> outcome;
    // Each schedule has won clearly alone, so any gain will do here.
    if (duel)
      each.cache.write(outcome.emplace(
          Outcome{duel->holderSeconds, duel->ratio * duel->holderSeconds,
                  duel->ratio < 1, /*isFinal=*/true, deadline.seconds}));
    judge(*each.group, outcome);
  }
}

bool Reviewer::review(ArrayRef<Group> groups) {
  SmallVector<Comparison, 0> open;
  for (const Group &group : groups) {
    std::optional<Comparison> comparison = compare(group);
    if (!comparison)
      continue;
    std::optional<Outcome> known = comparison->cache.read();
    if (known || Trial::isTooLarge(getRound(comparison->standard)))
      judge(group, known);
    else
      open.push_back(std::move(*comparison));
  }
  ArrayRef<Comparison> rest = open;
  while (!rest.empty() && !deadline.isOver()) {
    ArrayRef<Comparison> batch = rest.take_front(kBatchSize);
    rest = rest.drop_front(batch.size());
    measure(batch);
  }
  for (const Comparison &each : rest)
    judge(*each.group, std::nullopt);
  return std::exchange(hasReverted, false);
}

LogicalResult tuning::runGpuJobs(MutableArrayRef<Job> jobs,
                                 ArrayRef<ModuleOp> modules, GpuBench &bench,
                                 const Deadline &deadline, double limit) {
  constexpr double kShareOfKernels = 0.8;
  std::vector<Group> groups;
  for (ModuleOp module : modules)
    findGroups(module, groups);
  Deadline first = deadline;
  first.seconds *= groups.empty() ? 1 : kShareOfKernels;
  if (failed(runJobs(jobs, bench, first, limit)))
    return failure();
  for (Reviewer reviewer(jobs, bench, deadline); reviewer.review(groups);)
    ;
  return success();
}
