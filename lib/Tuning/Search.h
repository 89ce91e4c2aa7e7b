//===- Search.h - Climbs to a kernel's fastest schedule ---------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_SEARCH_H
#define GRAFT_LIB_TUNING_SEARCH_H

#include "Bench.h"
#include "Findings.h"
#include "Neighbours.h"

#include "llvm/ADT/StringSet.h"

namespace graft::tuning {

/// It goes in short steps, so that kernels can take turns.
class Search {
public:
  /// Times `standard`, which has the schedule that the heuristics chose. The
  /// first candidate is `lead`, the best of an earlier search, if there is one.
  Search(Subject subject, Variant standard, mlir::Attribute lead, Bench &bench,
         const Deadline &deadline);

  /// Measures a batch of the best schedule's neighbours.
  void step();

  const Finding &getFinding() const { return finding; }
  bool isOpen() const { return !finding.isFinal && finding.fault.empty(); }
  int64_t getSteps() const { return steps; }
  /// The next step goes to the search that has the most of this, so each gets
  /// steps in proportion to the time that its kernel takes.
  double getPriority() const {
    return finding.bestSeconds * subject.launches / (steps + 1);
  }

private:
  /// Gives null, and ends the search, if the kernel cannot be measured.
  std::unique_ptr<Trial> beginTrial();
  void chooseNextBatch();
  /// The variant that seems fastest, if it seems faster than the best so far.
  const Variant *screen(Trial &trial, llvm::ArrayRef<Variant> variants);
  void challenge(Trial &trial, const Variant &challenger);

  Subject subject;
  Bench &bench;
  const Deadline &deadline;
  Variant standard, best;
  Finding finding;
  llvm::SmallVector<Neighbour> batch;
  llvm::DenseSet<mlir::Attribute> seen;
  /// Changes that lost by so much that they are not tried from another start.
  llvm::StringSet<> hopeless;
  unsigned lastParameter = 0;
  int64_t steps = 0;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_SEARCH_H
