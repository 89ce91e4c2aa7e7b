//===- Rows.cpp - Reductions along rows on CUDA ---------------------------===//
//
// A team takes each row: one thread, part of a warp, or several warps. In a
// matrix times a normalized vector, the block first computes that vector once,
// in shared memory. The rows may be the updates of a scatter.
//
//===----------------------------------------------------------------------===//

#include "Team.h"
#include "graft/Codegen/Fusion/RowGroups.h"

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
        group{schedule.getGroup(), schedule.getStride()},
        shared(findSharedVector(b.kernel)) {}

  void emit();

private:
  unsigned getWidth(const IndexExpr &extent) const {
    return fitWidth(widest, extent);
  }
  /// The rows of a group that may lie past the end.
  Shape getRows(const IndexExpr &number);
  void reduceWith(Team &team, Index rows);
  void loadEarly(Team &team, Value tensor, Index index, bool settledOnly);
  void share(Value vector);
  void emitRow(Team &team, Value exists, const IndexExpr &row);

  GpuEmitter &b;
  unsigned size, threads;
  int64_t widest, repeats;
  RowGroup group;
  Value shared;
};
} // namespace

Shape RowEmitter::getRows(const IndexExpr &number) {
  IndexExpr groups = b.kernel.rows.floorDiv(group.size);
  IndexExpr safe = b.clamp(number, groups);
  if (group.size == 1)
    return {safe};
  Shape point = b.getPoint(safe, {groups.floorDiv(group.stride), group.stride});
  return group.getRows(point[0], point[1]);
}

void RowEmitter::reduceWith(Team &team, Index rows) {
  b.reduceWith(Role::RowReduction, rows,
               [&](Operation *reduction, Index index) {
                 return team.reduce(reduction, index,
                                    getWidth(getReducedExtent(reduction)));
               });
}

/// Starts the loads of the matrix, which arrive while the kernel before ends,
/// or while the vector is computed.
void RowEmitter::loadEarly(Team &team, Value tensor, Index index,
                           bool settledOnly) {
  forEachSource(tensor, index, [&](Value source, Index position) {
    Operation *op = source.getDefiningOp();
    if (!op && (!settledOnly || b.canReadEarly(source)))
      b.read(source, position);
    if (!op || getRole(op) != Role::RowReduction)
      return source != shared;
    IndexExpr extent = getReducedExtent(op);
    if (auto turns = team.getTurns(extent, getWidth(extent))) {
      for (const Team::Turn &turn : *turns) {
        Shape term(position);
        term.push_back(turn.position);
        loadEarly(team, op->getOperand(0), term, settledOnly);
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

void RowEmitter::emitRow(Team &team, Value exists, const IndexExpr &row) {
  if (b.kernel.dominant) {
    // The whole team reduces, and one member scatters.
    SmallVector<Value> tensors = b.kernel.getLoopTensors();
    Shape index = delinearize(row, getShape(tensors.front()));
    for (Value tensor : tensors)
      b.read(tensor, index);
    return b.when(b.both(exists, b.isBelow(b.thread.mod(size), 1)),
                  [&] { b.emitResults(index); });
  }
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
  // Each takes registers for as long as it waits.
  constexpr size_t kMaxEarlyRows = 2;
  IndexExpr groups = b.kernel.rows.floorDiv(group.size);
  int64_t teams = threads / size;
  IndexExpr block = b.launch(groups.ceilDiv(teams * repeats), threads);
  if (groups == 0)
    return;
  Team team(b, size);
  auto getNumber = [&](const IndexExpr &round) {
    return (block * repeats + round) * teams + b.thread.floorDiv(size);
  };
  Shape first = getRows(getNumber(0));
  reduceWith(team, first);
  Value lead = b.kernel.getLoopTensors().front();
  auto loadRowsEarly = [&](bool settledOnly) {
    if (repeats == 1 && IndexExpr::product(getShape(lead)) == b.kernel.rows)
      for (const IndexExpr &row : ArrayRef(first).take_front(kMaxEarlyRows))
        loadEarly(team, lead, delinearize(row, getShape(lead)), settledOnly);
  };
  if (b.hardware.overlapsLaunches())
    loadRowsEarly(/*settledOnly=*/true);
  if (shared) {
    loadRowsEarly(/*settledOnly=*/false);
    share(shared);
  }
  team.repeats = repeats > 1;
  b.forEach(repeats, [&](const IndexExpr &round) {
    Shape rows = repeats == 1 ? first : getRows(getNumber(round));
    reduceWith(team, rows);
    Value exists = b.isBelow(getNumber(round), groups);
    for (const IndexExpr &row : rows)
      emitRow(team, exists, row);
  });
}

void graft::emit(GpuEmitter &b, schedule::GpuRowsAttr schedule) {
  RowEmitter(b, schedule).emit();
}
