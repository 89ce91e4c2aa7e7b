//===- ShuffledLoads.cpp - Loads whose lanes follow a fixed pattern -------===//
//
// A small stride, a reversal or a repetition has its elements in a few runs of
// memory. Loading those whole and shuffling them is far cheaper than a gather.
//
//===----------------------------------------------------------------------===//

#include "graft/Codegen/Emit/LoopBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

/// Splits an offset into a uniform part and each lane's distance from that.
static std::optional<IndexExpr> splitLanes(LoopBuilder &b,
                                           const IndexExpr &offset,
                                           SmallVector<int64_t> &distances) {
  unsigned width = b.getWidth(offset);
  IndexExpr lane = b.getLane(width);
  IndexExpr pattern = offset.filterTerms(
      [&](const IndexExpr &term) { return b.getWidth(term) > 1; });
  if (pattern.contains([&](const IndexExpr::Atom &atom) {
        return atom.kind == IndexExpr::Kind::Symbol ||
               (atom.kind == IndexExpr::Kind::Variable &&
                !lane.dependsOnVariable(atom.id));
      }))
    return std::nullopt;
  for (int64_t number : llvm::seq<int64_t>(width))
    distances.push_back(pattern.evaluate([&](unsigned) { return number; }));
  return offset - pattern;
}

/// The elements from `start` on that a lane which is not masked reads.
static Value findWanted(LoopBuilder &b, ArrayRef<int64_t> distances,
                        int64_t start, int64_t size) {
  auto width = static_cast<int64_t>(distances.size());
  SmallVector<SmallVector<int64_t>> rounds;
  SmallVector<size_t> readers(size, 0);
  for (int64_t lane : llvm::seq(width)) {
    int64_t element = distances[lane] - start;
    if (element < 0 || element >= size)
      continue;
    if (readers[element] == rounds.size())
      rounds.emplace_back(size, width);
    rounds[readers[element]++][element] = lane;
  }
  Value none = b.constant(b.getI1Type(), 0, width), wanted;
  for (ArrayRef<int64_t> lanes : rounds) {
    Value some = b.shuffle({b.mask, none}, lanes);
    wanted = wanted ? b.apply<arith::OrIOp>({wanted, some}) : some;
  }
  return wanted;
}

/// Gives null if the lanes have no such pattern.
Value LoopBuilder::loadShuffled(const Memory &memory, const IndexExpr &offset) {
  SmallVector<int64_t> distances, starts;
  std::optional<IndexExpr> base = splitLanes(*this, offset, distances);
  if (!base || llvm::all_equal(distances))
    return {};
  SmallVector<int64_t> sorted = distances;
  llvm::sort(sorted);
  // No run goes beyond the lowest and the highest element, which both exist.
  auto size = static_cast<int64_t>(llvm::bit_floor(std::min<uint64_t>(
      sorted.back() - sorted.front() + 1, distances.size())));
  for (int64_t distance : sorted)
    if (starts.empty() || distance >= starts.back() + size)
      starts.push_back(std::min(distance, sorted.back() + 1 - size));
  if (2 * starts.size() > distances.size())
    return {};

  Values runs;
  for (int64_t start : starts) {
    llvm::SaveAndRestore restore(
        mask, mask ? findWanted(*this, distances, start, size) : mask);
    runs.push_back(loadStored(memory, *base + start + getLane(size)));
  }
  return shuffle(runs, llvm::map_to_vector(distances, [&](int64_t distance) {
                   auto *run = llvm::upper_bound(starts, distance) - 1;
                   return (run - starts.begin()) * size + distance - *run;
                 }));
}
