//===- Contest.cpp - Times a delegate against Graft's kernels -------------===//

#include "Contest.h"
#include "SharedLaunches.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

Contest::Contest(Excerpt first, const std::string &machine)
    : cache(*first.program, machine) {
  excerpts.push_back(std::move(first));
}

std::string Referee::getPipeline(StringRef target, StringRef arch) {
  return ("func.func(graft-partition),graft-outline-delegates,"
          "graft-form-kernels{target=" +
          target + " arch=" + arch + "},graft-choose-schedules")
      .str();
}

namespace {
/// A contest's ops as two rounds, one with the delegate and one without.
struct Match {
  Contest *contest;
  OwningOpRef<ModuleOp> module;
  func::FuncOp own, delegated;
  double work = 0;
  bool isFinal = true;
};
} // namespace

static std::optional<Match> arrange(Contest &contest, const Referee &referee) {
  func::FuncOp excerpt = *contest.excerpts.front().program;
  if (Trial::isTooLarge(excerpt)) {
    contest.obstacle = "its operands take more than 1 GiB";
    return std::nullopt;
  }
  Match match{&contest, ModuleOp::create(excerpt.getLoc()), excerpt.clone(),
              excerpt.clone()};
  MLIRContext *context = excerpt.getContext();
  match.own.setName("own");
  match.own.walk([](Operation *op) { op->removeAttr(attr::kClaim); });
  match.delegated->setAttr(attr::kDelegates,
                           ArrayAttr::get(context, referee.delegate));
  match.module->push_back(match.own);
  match.module->push_back(match.delegated);

  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  auto passes = PassManager::on<ModuleOp>(context);
  if (succeeded(parsePassPipeline(referee.pipeline, passes)) &&
      succeeded(passes.run(*match.module)))
    return match;
  contest.obstacle = "it cannot be compiled on its own";
  return std::nullopt;
}

static LogicalResult tuneKernels(MutableArrayRef<Match> matches,
                                 const Referee &referee) {
  // The rest of the time is for the matches themselves.
  constexpr double kShare = 2.0 / 3;
  std::vector<Job> jobs;
  SmallVector<ModuleOp> modules;
  DenseMap<Operation *, Match *> byModule;
  for (Match &match : matches) {
    byModule[*match.module] = &match;
    modules.push_back(*match.module);
    for (Subject &subject : findSubjects(*match.module)) {
      subject.launches *= match.contest->excerpts.size();
      Job job(subject, referee.bench);
      match.work += job.work;
      if (job.work > 0)
        jobs.push_back(std::move(job));
    }
  }
  Deadline deadline{kShare * referee.deadline.seconds, referee.deadline.clock};
  if (failed(
          runGpuJobs(jobs, modules, referee.bench, deadline, deadline.seconds)))
    return failure();
  for (const Job &job : jobs)
    byModule[job.subject.kernel->getParentOp()]->isFinal &= job.finding.isFinal;
  return success();
}

/// A tie goes to Graft, whose kernels may yet be tuned further.
static void play(const Match &match, const Variant &own,
                 const Variant &delegated, const Referee &referee) {
  Contest &contest = *match.contest;
  GpuTrial trial(match.own, referee.bench.chooseRepetition(match.own),
                 referee.bench.getMemory());
  if (!trial.calibrate(own)) {
    contest.obstacle = trial.getFault();
    emitWarning(contest.excerpts.front().offered.front()->getLoc())
        << "tuning could not run this product: " << trial.getFault();
    return;
  }
  if (std::isinf(trial.time(delegated))) {
    contest.delegateFault = trial.getFault();
    return;
  }
  std::optional<Duel> duel = trial.duel(delegated, own, referee.deadline);
  if (!duel)
    return;
  contest.outcome = {duel->holderSeconds, duel->ratio * duel->holderSeconds,
                     duel->isClearWin, match.isFinal, referee.deadline.seconds};
  contest.cache.write(*contest.outcome);
}

static void playAll(ArrayRef<Match> matches, const Referee &referee) {
  SmallVector<OwningOpRef<ModuleOp>> harnesses;
  for (const Match &match : matches)
    for (func::FuncOp round : {match.own, match.delegated})
      harnesses.push_back(
          createHarness(round, referee.bench.chooseRepetition(match.own)));
  SmallVector<Variant> variants =
      referee.bench.compile(harnesses, referee.runtime);
  for (auto [number, match] : llvm::enumerate(matches))
    if (!referee.deadline.isOver())
      play(match, variants[2 * number], variants[2 * number + 1], referee);
}

LogicalResult Referee::decide(MutableArrayRef<Contest> contests) const {
  std::vector<Match> matches;
  for (Contest &contest : contests) {
    // An earlier outcome stands until there is a new one.
    contest.outcome = contest.cache.read();
    contest.isCached =
        contest.outcome &&
        (contest.outcome->isFinal ||
         deadline.seconds < kClearlyMoreTime * contest.outcome->limit);
    if (!contest.isCached && !deadline.isOver())
      if (std::optional<Match> match = arrange(contest, *this))
        matches.push_back(std::move(*match));
  }
  if (failed(tuneKernels(matches, *this)))
    return failure();
  llvm::sort(matches, [](const Match &lhs, const Match &rhs) {
    return lhs.work > rhs.work;
  });
  for (ArrayRef<Match> rest = matches; !rest.empty() && !deadline.isOver();) {
    ArrayRef<Match> batch = rest.take_front(kBatchSize);
    rest = rest.drop_front(batch.size());
    playAll(batch, *this);
  }
  return success();
}
