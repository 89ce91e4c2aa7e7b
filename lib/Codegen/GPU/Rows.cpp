//===- Rows.cpp - Reductions along rows on CUDA ---------------------------===//
//
// A team takes each row: one thread, part of a warp, or several warps. In a
// matrix times a normalized vector, the block first computes that vector once,
// in shared memory.
//
//===----------------------------------------------------------------------===//

#include "Team.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;
using Index = ElementEmitter::Index;

/// Whether the tensor follows from reductions, all of which give one element.
static bool isNormalized(Value tensor) {
  SetVector<Value> sources;
  sources.insert(tensor);
  bool found = false;
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = Value(sources[next]).getDefiningOp();
    if (!op)
      continue;
    if (getRole(op) == Role::RowReduction) {
      if (!isStatistic(op))
        return false;
      found = true;
    }
    sources.insert_range(getReadTensors(op));
  }
  return found;
}

Value graft::findSharedVector(const Kernel &kernel) {
  for (auto broadcast : kernel.function.getOps<BroadcastOp>()) {
    Value vector = broadcast.getInput();
    if (!repeatsVector(broadcast) || !isNormalized(vector))
      continue;
    while (vector.getDefiningOp<ReshapeOp>() ||
           isWidening(vector.getDefiningOp()))
      vector = vector.getDefiningOp()->getOperand(0);
    return vector;
  }
  return {};
}

namespace {
class RowEmitter {
public:
  RowEmitter(GpuEmitter &b, schedule::GpuRowsAttr schedule)
      : b(b), size(schedule.getTeam()), threads(schedule.getThreads()),
        widest(schedule.getWidth()), repeats(schedule.getRows()),
        shared(findSharedVector(b.kernel)) {}

  void emit();

private:
  unsigned getWidth(const IndexExpr &extent) const {
    return fitWidth(widest, extent);
  }
  void reduceWith(Team &team, const IndexExpr &row);
  void loadEarly(Team &team, Value tensor, Index index);
  void share(Value vector);
  void emitRow(Team &team, const IndexExpr &number, const IndexExpr &row);

  GpuEmitter &b;
  unsigned size, threads;
  int64_t widest, repeats;
  Value shared;
};
} // namespace

void RowEmitter::reduceWith(Team &team, const IndexExpr &row) {
  b.reduceWith(Role::RowReduction, row, [&](Operation *reduction, Index index) {
    return team.reduce(reduction, index, getWidth(getReducedExtent(reduction)));
  });
}

/// Starts the loads of the matrix, which arrive while the vector is computed.
void RowEmitter::loadEarly(Team &team, Value tensor, Index index) {
  forEachSource(tensor, index, [&](Value source, Index position) {
    Operation *op = source.getDefiningOp();
    if (!op)
      b.read(source, position);
    if (!op || getRole(op) != Role::RowReduction)
      return source != shared;
    IndexExpr extent = getReducedExtent(op);
    if (auto turns = team.getTurns(extent, getWidth(extent))) {
      for (const Team::Turn &turn : *turns) {
        Shape term(position);
        term.push_back(turn.position);
        loadEarly(team, op->getOperand(0), term);
      }
    }
    return false;
  });
}

void RowEmitter::share(Value vector) {
  Shape shape = getShape(vector);
  IndexExpr length = IndexExpr::product(shape);
  unsigned width = getWidth(length);
  // With room for a whole last round, the stores need no branch.
  int64_t round = int64_t{threads} * width;
  int64_t rounds = llvm::divideCeilSigned(b.getHint(length), round);
  Memory memory =
      b.allocateShared(getElementTypeOrSelf(vector), rounds * round);
  b.forEach(rounds, [&](const IndexExpr &turn) {
    IndexExpr number = turn * threads + b.thread, lane = b.getLane(width);
    IndexExpr position = b.clamp(number, length.floorDiv(width)) * width + lane;
    b.store(memory, number * width + lane,
            b.read(vector, delinearize(position, shape)));
  });
  b.barrier();
  b.substitutes[vector] = [=](Index index) {
    return b.load(memory, linearize(index, getContiguousStrides(shape)));
  };
}

void RowEmitter::emitRow(Team &team, const IndexExpr &number,
                         const IndexExpr &row) {
  reduceWith(team, row);
  Value exists = b.isBelow(number, b.kernel.rows);
  for (unsigned lead : b.kernel.getLeads()) {
    RowsAndColumns space(b.kernel, lead);
    team.loop(space.getColumns(), getWidth(space.getColumns()), {},
              [&](const Team::Turn &turn, ValueRange) {
                Shape index = space.getIndex(row, turn.position);
                Values results = b.readResults(index, lead);
                b.when(b.both(exists, turn.counts),
                       [&] { b.storeResults(index, results, lead); });
                return Values();
              });
  }
}

void RowEmitter::emit() {
  IndexExpr rows = b.kernel.rows;
  int64_t teams = threads / size;
  IndexExpr block = b.launch(rows.ceilDiv(teams * repeats), threads);
  if (rows == 0)
    return;
  Team team(b, size);
  auto getNumber = [&](const IndexExpr &round) {
    return (block * repeats + round) * teams + b.thread.floorDiv(size);
  };
  IndexExpr first = b.clamp(getNumber(0), rows);
  reduceWith(team, first);
  if (RowsAndColumns space(b.kernel);
      shared && repeats == 1 && space.getColumns() == 1)
    loadEarly(team, b.kernel.results.front(), space.getIndex(first, 0));
  if (shared)
    share(shared);
  team.repeats = repeats > 1;
  b.forEach(repeats, [&](const IndexExpr &round) {
    emitRow(team, getNumber(round),
            repeats == 1 ? first : b.clamp(getNumber(round), rows));
  });
}

void graft::emit(GpuEmitter &b, schedule::GpuRowsAttr schedule) {
  RowEmitter(b, schedule).emit();
}
