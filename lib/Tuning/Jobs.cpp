//===- Jobs.cpp - Shares the time among kernels ---------------------------===//

#include "Jobs.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

Job::Job(Subject given, const Bench &bench)
    : subject(std::move(given)),
      standard(subject.kernel->getAttr(attr::kSchedule)),
      work(estimateWork(subject.kernel) * subject.launches),
      cache(subject.kernel, bench.describe()) {
  finding.schedule = standard;
}

/// Takes what the cache has. A search that ran out of time goes on only if the
/// kernel's share of the time is now clearly larger.
static void consultCache(MutableArrayRef<Job> jobs, double seconds) {
  double total = 0;
  for (const Job &job : jobs)
    total += job.work;
  for (Job &job : jobs) {
    double allowance = seconds * (job.work / total);
    std::optional<Finding> known = job.cache.read();
    if (known && isLegal({&job.subject, known->schedule})) {
      job.finding = *known;
      job.isCached =
          known->isFinal || allowance < kClearlyMoreTime * known->allowance;
    }
    job.finding.allowance = allowance;
  }
}

/// Times the default schedules, in at most half of the time. The jobs come in
/// order of their work, so any that are left out matter least.
static LogicalResult beginSearches(ArrayRef<Job *> jobs, Bench &bench,
                                   const Deadline &deadline) {
  while (!jobs.empty() && deadline.getSecondsLeft() > deadline.seconds / 2) {
    ArrayRef<Job *> batch = jobs.take_front(kBatchSize);
    jobs = jobs.drop_front(batch.size());
    auto variants = bench.compile(llvm::map_to_vector(
        batch, [](Job *job) { return Request{&job->subject, job->standard}; }));
    if (failed(variants))
      return failure();
    for (auto [job, variant] : llvm::zip_equal(batch, *variants))
      if (!deadline.isOver())
        job->search = std::make_unique<Search>(
            job->subject, variant, job->finding.schedule, bench, deadline);
  }
  return success();
}

static void continueSearches(ArrayRef<Job *> jobs, const Deadline &deadline) {
  // A step that the limit would cut short is not begun.
  for (double lastStep = 0; deadline.getSecondsLeft() > lastStep;) {
    Search *next = nullptr;
    for (const Job *job : jobs)
      if (job->search && job->search->isOpen() &&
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
  if (!job.isCached && job.finding.fault.empty())
    job.cache.write(job.finding);
  job.subject.kernel->setAttr(attr::kSchedule, job.finding.schedule);
}

LogicalResult tuning::runJobs(MutableArrayRef<Job> jobs, Bench &bench,
                              const Deadline &deadline, double limit) {
  llvm::sort(
      jobs, [](const Job &lhs, const Job &rhs) { return lhs.work > rhs.work; });
  consultCache(jobs, limit);
  auto open = llvm::filter_to_vector(llvm::make_pointer_range(jobs),
                                     [](Job *job) { return !job->isCached; });
  if (failed(beginSearches(open, bench, deadline)))
    return failure();
  continueSearches(open, deadline);
  llvm::for_each(jobs, conclude);
  // A fault of the GPU is likely to reach many kernels, so one warning does.
  for (Job *job : open) {
    if (job->search && !job->search->getFinding().fault.empty()) {
      emitWarning(job->subject.kernel.getLoc())
          << "tuning could not run the kernel '"
          << job->subject.kernel.getName()
          << "': " << job->search->getFinding().fault;
      break;
    }
  }
  return success();
}

LogicalResult tuning::checkTimeLimit(double seconds, Location location) {
  if (seconds > 0 && !std::isinf(seconds))
    return success();
  return emitError(
      location,
      "the time limit for tuning must be a positive number of seconds");
}
