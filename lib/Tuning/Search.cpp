//===- Search.cpp - Climbs to a kernel's fastest schedule -----------------===//

#include "Search.h"

using namespace mlir;
using namespace graft::tuning;

/// A ratio of a candidate's time to the best so far.
static constexpr double kHopeless = 1.25;
static constexpr int kScreeningRounds = 4;

Search::Search(Subject subject, Variant standard, Attribute lead, Bench &bench,
               const Deadline &deadline)
    : subject(std::move(subject)), bench(bench), deadline(deadline),
      standard(standard), best(std::move(standard)) {
  finding.schedule = best.schedule;
  std::unique_ptr<Trial> trial = beginTrial();
  if (!trial)
    return;
  double seconds = trial->time(best);
  for (int round = 1; round < kScreeningRounds && !deadline.isOver(); ++round)
    seconds = std::min(seconds, trial->time(best));
  finding.defaultSeconds = finding.bestSeconds = seconds;

  seen.insert(best.schedule);
  if (lead && seen.insert(lead).second)
    batch.push_back({lead, 0, ""});
  else
    chooseNextBatch();
}

std::unique_ptr<Trial> Search::beginTrial() {
  if (Trial::isTooLarge(subject.kernel)) {
    finding.obstacle = "its operands take more than 1 GiB";
  } else {
    std::unique_ptr<Trial> trial = bench.prepare(subject);
    if (trial->calibrate(standard))
      return trial;
    finding.fault = trial->getFault();
    if (finding.fault.empty())
      finding.obstacle = "no indices were found that it accepts";
  }
  finding.isFinal = finding.fault.empty();
  return nullptr;
}

void Search::chooseNextBatch() {
  // Each parameter has its turn before one has a second.
  SmallVector<Neighbour> neighbours = getNeighbours(best.schedule);
  auto *next = llvm::partition_point(neighbours, [&](const Neighbour &each) {
    return each.parameter < lastParameter;
  });
  std::rotate(neighbours.begin(), next, neighbours.end());
  batch.clear();
  for (const Neighbour &each : neighbours) {
    if (batch.size() == kBatchSize)
      break;
    if (hopeless.contains(each.change) || !seen.insert(each.schedule).second ||
        !isLegal({&subject, each.schedule}))
      continue;
    batch.push_back(each);
    lastParameter = each.parameter;
  }
  finding.isFinal = batch.empty();
}

const Variant *Search::screen(Trial &trial, ArrayRef<Variant> variants) {
  // Noise only ever adds time, so each variant is judged by its least.
  llvm::MapVector<const Variant *, double> least;
  for (const Variant &variant : variants) {
    if (deadline.isOver())
      return nullptr;
    ++finding.candidates;
    if (trial.givesSameResults(variant))
      least[&variant] = INFINITY;
    else
      ++finding.dropped;
  }
  double toBeat = INFINITY;
  for (int round = 0; round < kScreeningRounds; ++round) {
    double held = trial.time(best);
    // One bad candidate can leave a GPU unable to run the others.
    if (std::isinf(held)) {
      finding.fault = trial.getFault();
      return nullptr;
    }
    toBeat = std::min(toBeat, held);
    for (auto &[variant, seconds] : least) {
      if (deadline.isOver())
        return nullptr;
      if (round < 2 || seconds < kHopeless * toBeat)
        seconds = std::min(seconds, trial.time(*variant));
    }
  }
  const Variant *fastest = nullptr;
  double record = kClearlyFaster * toBeat;
  for (auto [variant, seconds] : least) {
    if (seconds >= kHopeless * toBeat)
      hopeless.insert(batch[variant - variants.begin()].change);
    if (seconds < record)
      std::tie(fastest, record) = std::pair(variant, seconds);
  }
  return fastest;
}

/// The fastest of a batch may have been lucky, so this takes fresh samples.
void Search::challenge(Trial &trial, const Variant &challenger) {
  std::optional<Duel> duel = trial.duel(challenger, best, deadline);
  // Gains that are each half noise must not add up to a loss.
  if (duel && duel->isClearWin && best.schedule != standard.schedule)
    duel = trial.duel(challenger, standard, deadline);
  if (!duel || !duel->isClearWin)
    return;
  best = challenger;
  finding.schedule = best.schedule;
  finding.bestSeconds = duel->ratio * finding.defaultSeconds;
}

/// A candidate that cannot be compiled is no reason to fail the program.
static SmallVector<Variant> compileQuietly(Bench &bench, const Subject &subject,
                                           ArrayRef<Neighbour> batch) {
  ScopedDiagnosticHandler silence(subject.kernel->getContext(),
                                  [](Diagnostic &) {});
  auto requests = llvm::map_to_vector(batch, [&](const Neighbour &each) {
    return Request{&subject, each.schedule};
  });
  return bench.compile(requests).value_or(SmallVector<Variant>());
}

void Search::step() {
  SmallVector<Variant> variants = compileQuietly(bench, subject, batch);
  std::unique_ptr<Trial> trial = beginTrial();
  if (!trial)
    return;
  if (const Variant *challenger = screen(*trial, variants))
    challenge(*trial, *challenger);
  // A step that was cut short has not shown that its candidates are slower.
  if (deadline.isOver() || !isOpen())
    return;
  ++steps;
  chooseNextBatch();
}
