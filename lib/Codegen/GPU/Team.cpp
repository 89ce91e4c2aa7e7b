//===- Team.cpp - Threads that share a reduction --------------------------===//

#include "Team.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kMaxUnrolled = 9, kTurnsInFlight = 4;

Team::Team(GpuEmitter &b, unsigned size, unsigned stride)
    : b(b), size(size), stride(stride),
      member(size == 1
                 ? 0
                 : b.bind(b.index(b.thread.floorDiv(stride).mod(size)), size)) {
}

Team::Turn Team::getTurn(const IndexExpr &round, const IndexExpr &extent,
                         unsigned width) {
  IndexExpr vector = round * size + member, vectors = extent.floorDiv(width);
  return {b.clamp(vector, vectors) * width + b.getLane(width),
          b.isBelow(vector, vectors)};
}

std::optional<SmallVector<Team::Turn>> Team::getTurns(const IndexExpr &extent,
                                                      unsigned width) {
  Shape key{extent, width};
  for (const auto &[known, turns] : unrolled)
    if (known == key)
      return turns;
  int64_t count =
      extent.floorDiv(width).ceilDiv(size).getConstant().value_or(INT64_MAX);
  if (count > kMaxUnrolled)
    return std::nullopt;
  SmallVector<Turn> turns;
  for (int64_t round : llvm::seq(count))
    turns.push_back(getTurn(round, extent, width));
  return unrolled.emplace_back(key, turns).second;
}

Values Team::loop(const IndexExpr &extent, unsigned width, ValueRange inits,
                  function_ref<Values(const Turn &, ValueRange)> body) {
  if (std::optional<SmallVector<Turn>> turns = getTurns(extent, width)) {
    Values running = inits;
    for (const Turn &turn : *turns)
      running = body(turn, running);
    return running;
  }
  Groups groups = getGroups(extent, width);
  return b.loop(
      groups.count, inits, [&](const IndexExpr &group, ValueRange before) {
        Values running = before;
        for (int64_t round : llvm::seq(groups.turns))
          running = body(getTurn(group * groups.turns + round, extent, width),
                         running);
        return running;
      });
}

Team::Groups Team::getGroups(const IndexExpr &extent, unsigned width) const {
  IndexExpr rounds = extent.floorDiv(width).ceilDiv(size);
  int64_t turns = std::clamp<int64_t>(b.getHint(rounds), 1, kTurnsInFlight);
  return {rounds.ceilDiv(turns), turns};
}

Value Team::combineMembers(Operation *reduction, Value own) {
  unsigned span = size * stride;
  for (unsigned bits = stride; bits < std::min(span, kWarpSize); bits *= 2)
    own = b.combine(reduction, own, b.exchange(own, bits));
  if (span <= kWarpSize)
    return own;

  unsigned lanes = getLaneCount(own), warps = span / kWarpSize;
  // Each lane of the vector has an array of its own, which spares the banks.
  int64_t length = int64_t{b.launchShape.threads} / kWarpSize * stride;
  Memory partial = b.allocateShared(getElementTypeOrSelf(own), length * lanes);
  auto at = [&](const IndexExpr &warp) {
    return warp * stride + b.thread.mod(stride) + b.getLane(lanes) * length;
  };
  b.when(b.isBelow(b.thread.mod(kWarpSize), stride),
         [&] { b.store(partial, at(b.thread.floorDiv(kWarpSize)), own); });
  b.barrier();
  IndexExpr first = b.thread.floorDiv(span) * warps;
  Value total = b.load(partial, at(first));
  for (unsigned warp : llvm::seq(1U, warps))
    total = b.combine(reduction, total, b.load(partial, at(first + warp)));
  if (repeats)
    b.barrier();
  return total;
}

Value Team::reduce(Operation *reduction, ArrayRef<IndexExpr> index,
                   unsigned width) {
  unsigned lanes = width;
  for (const IndexExpr &position : index)
    lanes = std::max(lanes, b.getWidth(position));
  auto add = [&](const Turn &turn, Value running) {
    Value term = b.getTerm(reduction, index, turn.position);
    return b.select(turn.counts, b.combine(reduction, running, term), running);
  };
  IndexExpr extent = getReducedExtent(reduction);
  Value own;
  if (std::optional<SmallVector<Turn>> turns = getTurns(extent, width)) {
    own = b.getNeutral(reduction, lanes);
    for (const Turn &turn : *turns)
      own = add(turn, own);
  } else {
    Groups groups = getGroups(extent, width);
    own = b.reduceSteps(
        reduction, groups.count, lanes, [&](const IndexExpr &group, Value sum) {
          // A group starts anew, so that it is one step of a sum that drifts.
          Value part = b.getNeutral(reduction, lanes);
          for (int64_t round : llvm::seq(groups.turns))
            part =
                add(getTurn(group * groups.turns + round, extent, width), part);
          return b.combine(reduction, sum, part);
        });
  }
  return combineMembers(reduction,
                        width > 1 ? b.combineLanes(reduction, own) : own);
}
