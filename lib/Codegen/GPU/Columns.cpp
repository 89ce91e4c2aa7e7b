//===- Columns.cpp - Reductions along columns on CUDA ---------------------===//
//
// Neighbouring threads take neighbouring columns, so that a warp reads whole
// sectors. The rest of the block divides the rows.
//
//===----------------------------------------------------------------------===//

#include "Team.h"

using namespace mlir;
using namespace graft;

void graft::emit(GpuEmitter &b, schedule::GpuColumnsAttr schedule) {
  RowsAndColumns space(b.kernel);
  unsigned width = schedule.getWidth();
  int64_t members = schedule.getSplit(), across = schedule.getAcross();
  Shape vectors{space.getRows(), space.getColumns().floorDiv(width)};
  IndexExpr count = IndexExpr::product(vectors);
  IndexExpr block = b.launch(count.ceilDiv(across), across * members);
  if (count == 0)
    return;
  IndexExpr number = block * across + b.thread.mod(across);
  Shape point = b.getPoint(b.clamp(number, count), vectors);
  Shape index = space.getIndex(point[0], point[1] * width + b.getLane(width));
  Team team(b, members, across);
  b.reduceWith(Role::ColumnReduction, index,
               [&](Operation *reduction, ArrayRef<IndexExpr> position) {
                 return team.reduce(reduction, position, 1);
               });
  LoopBuilder::Values results = b.readResults(index);
  b.when(b.both(b.isBelow(number, count), b.isBelow(b.thread, across)),
         [&] { b.storeResults(index, results); });
}
