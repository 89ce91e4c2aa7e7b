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

/// As few as keep a row in registers, but enough that a warp reads whole lines.
static unsigned chooseTeamSize(GpuEmitter &b, const RowsAndColumns &space) {
  constexpr int64_t kMaxSize = 512, kShortRow = 9, kTurns = 8;
  Shape extents = b.kernel.rowExtents;
  extents.push_back(space.getColumns());
  int64_t size = 1;
  for (const IndexExpr &extent : extents) {
    int64_t vectors = b.getHint(extent) / b.getVectorWidth(extent);
    if (!extent.getConstant())
      size = std::max<int64_t>(size, kWarpSize);
    if (b.getHint(extent) <= kShortRow)
      continue;
    while (size < kMaxSize && vectors > size * (size < kWarpSize ? 1 : kTurns))
      size *= 2;
  }
  return size;
}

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

/// The first normalized vector, if any. One is all that a layer has, and is
/// sure to fit.
static Value findSharedVector(const Kernel &kernel) {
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
  explicit RowEmitter(GpuEmitter &b)
      : b(b), space(b.kernel), size(chooseTeamSize(b, space)),
        threads(std::max(size, kBlockThreads)),
        shared(findSharedVector(b.kernel)) {}

  void emit();

private:
  void reduceWith(Team &team);
  void loadEarly(Team &team, Value tensor, Index index);
  void share(Value vector);
  void emitRow(Team &team, const IndexExpr &number, const IndexExpr &row);

  GpuEmitter &b;
  RowsAndColumns space;
  unsigned size, threads;
  Value shared;
};
} // namespace

void RowEmitter::reduceWith(Team &team) {
  b.reduceWith(Role::RowReduction, [&](Operation *reduction, Index index) {
    return team.reduce(reduction, index,
                       b.getVectorWidth(getReducedExtent(reduction)));
  });
}

/// Starts the loads of the matrix, which arrive while the vector is computed.
void RowEmitter::loadEarly(Team &team, Value tensor, Index index) {
  b.forEachSource(tensor, index, [&](Value source, Index position) {
    Operation *op = source.getDefiningOp();
    if (!op)
      b.read(source, position);
    if (!op || getRole(op) != Role::RowReduction)
      return source != shared;
    IndexExpr extent = getReducedExtent(op);
    if (auto turns = team.getTurns(extent, b.getVectorWidth(extent))) {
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
  unsigned width = b.getVectorWidth(length);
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
  reduceWith(team);
  Value exists = b.isBelow(number, space.getRows());
  team.loop(space.getColumns(), b.getVectorWidth(space.getColumns()), {},
            [&](const Team::Turn &turn, ValueRange) {
              Shape index = space.getIndex(row, turn.position);
              Value result = b.read(b.kernel.result, index);
              b.when(b.both(exists, turn.counts),
                     [&] { b.storeResult(index, result); });
              return Values();
            });
}

void RowEmitter::emit() {
  constexpr int64_t kResidentBlocks = 8 * kEnoughBlocks;
  IndexExpr rows = space.getRows();
  int64_t teams = threads / size;
  // A block that has paid for the vector uses it for many rows.
  int64_t repeats =
      shared ? std::max<int64_t>(b.getHint(rows) / teams / kResidentBlocks, 1)
             : 1;
  IndexExpr block = b.launch(rows.ceilDiv(teams * repeats), threads);
  if (rows == 0)
    return;
  Team team(b, size);
  auto getNumber = [&](const IndexExpr &round) {
    return (block * repeats + round) * teams + b.thread.floorDiv(size);
  };
  IndexExpr first = b.clamp(getNumber(0), rows);
  reduceWith(team);
  if (shared && repeats == 1 && space.getColumns() == 1)
    loadEarly(team, b.kernel.result, space.getIndex(first, 0));
  if (shared)
    share(shared);
  team.repeats = repeats > 1;
  b.forEach(repeats, [&](const IndexExpr &round) {
    emitRow(team, getNumber(round),
            repeats == 1 ? first : b.clamp(getNumber(round), rows));
  });
}

void graft::emitGpuRows(GpuEmitter &b) { RowEmitter(b).emit(); }
