//===- Search.cpp - Climbs to a kernel's fastest schedule -----------------===//

#include "Search.h"

using namespace mlir;
using namespace graft::tuning;

/// Ratios of a candidate's time to the best so far.
static constexpr double kClearlyFaster = 0.97, kHopeless = 1.25;
static constexpr int kScreeningRounds = 4, kDuelRounds = 13;

Search::Search(Subject subject, Variant standard, Attribute lead,
               Session &session)
    : subject(std::move(subject)), session(session), standard(standard),
      best(std::move(standard)) {
  finding.schedule = best.schedule;
  std::optional<Trial> trial = beginTrial();
  if (!trial)
    return;
  double seconds = trial->time(best);
  for (int round = 1; round < kScreeningRounds && !session.isOver(); ++round)
    seconds = std::min(seconds, trial->time(best));
  finding.defaultSeconds = finding.bestSeconds = seconds;

  seen.insert(best.schedule);
  if (lead && seen.insert(lead).second)
    batch.push_back({lead, 0, ""});
  else
    chooseNextBatch();
}

std::optional<Trial> Search::beginTrial() {
  llvm::Expected<Trial> trial = Trial::begin(subject, standard, session);
  if (trial)
    return std::move(*trial);
  finding.obstacle = llvm::toString(trial.takeError());
  finding.isFinal = true;
  return std::nullopt;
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
        !isLegal({subject.kernel, each.schedule}))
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
    if (session.isOver())
      return nullptr;
    ++finding.candidates;
    if (trial.givesSameResults(variant))
      least[&variant] = INFINITY;
  }
  double toBeat = INFINITY;
  for (int round = 0; round < kScreeningRounds; ++round) {
    toBeat = std::min(toBeat, trial.time(best));
    for (auto &[variant, seconds] : least) {
      if (session.isOver())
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

/// The fastest of a batch may have been lucky, so these are fresh samples. They
/// come in pairs, which a drift of the machine's speed reaches alike.
std::optional<double> Search::duel(Trial &trial, const Variant &challenger,
                                   const Variant &holder) {
  SmallVector<double> ratios;
  for (int round = 0; round < kDuelRounds; ++round) {
    if (session.isOver())
      return std::nullopt;
    double held = trial.time(holder);
    ratios.push_back(trial.time(challenger) / held);
  }
  llvm::sort(ratios);
  double median = ratios[kDuelRounds / 2];
  if (median > kClearlyFaster || ratios[kDuelRounds * 3 / 4] >= 1)
    return std::nullopt;
  return median;
}

/// A candidate that cannot be compiled is no reason to fail the program.
static SmallVector<Variant> compileQuietly(func::FuncOp kernel,
                                           ArrayRef<Neighbour> batch) {
  ScopedDiagnosticHandler silence(kernel.getContext(), [](Diagnostic &) {});
  auto requests = llvm::map_to_vector(batch, [&](const Neighbour &each) {
    return Request{kernel, each.schedule};
  });
  return compileVariants(requests).value_or(SmallVector<Variant>());
}

void Search::step() {
  SmallVector<Variant> variants = compileQuietly(subject.kernel, batch);
  std::optional<Trial> trial = beginTrial();
  if (!trial)
    return;
  if (const Variant *challenger = screen(*trial, variants)) {
    std::optional<double> ratio = duel(*trial, *challenger, best);
    // Gains that are each half noise must not add up to a loss.
    if (ratio && best.schedule != standard.schedule)
      ratio = duel(*trial, *challenger, standard);
    if (ratio) {
      best = *challenger;
      finding.schedule = best.schedule;
      finding.bestSeconds = *ratio * finding.defaultSeconds;
    }
  }
  // A step that was cut short has not shown that its candidates are slower.
  if (session.isOver())
    return;
  ++steps;
  chooseNextBatch();
}
