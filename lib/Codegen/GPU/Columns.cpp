//===- Columns.cpp - Reductions along columns on CUDA ---------------------===//
//
// Neighbouring threads take neighbouring columns, so that a warp reads whole
// sectors. The rest of the block divides the rows.
//
//===----------------------------------------------------------------------===//

#include "Team.h"

using namespace mlir;
using namespace graft;

bool graft::emitGpuColumns(GpuEmitter &b) {
  constexpr int64_t kThreads = 256, kTermsForOne = 8, kSectorBytes = 32;
  int64_t terms = 0;
  for (Operation &op : b.kernel.function.front())
    if (getRole(&op) == Role::ColumnReduction)
      terms = std::max(terms, b.getHint(getReducedExtent(&op)));
  RowsAndColumns space(b.kernel);
  unsigned width = b.getVectorWidth(space.getColumns());
  Shape vectors{space.getRows(), space.getColumns().floorDiv(width)};
  IndexExpr count = IndexExpr::product(vectors);
  if (b.kernel.dominant || terms <= 2 * kTermsForOne || count == 0)
    return false;

  int64_t members = 1;
  while (members * kTermsForOne < terms && members < kThreads / kWarpSize)
    members *= 2;
  int64_t across = kWarpSize;
  for (; b.getHint(count) < across * kEnoughBlocks &&
         members * kTermsForOne < terms && across * width * 2 > kSectorBytes;
       across /= 2)
    members *= 2;

  IndexExpr block = b.launch(count.ceilDiv(across), across * members);
  IndexExpr number = block * across + b.thread.mod(across);
  Shape point = b.getPoint(b.clamp(number, count), vectors);
  Shape index = space.getIndex(point[0], point[1] * width + b.getLane(width));
  Team team(b, members, across);
  b.reduceWith(Role::ColumnReduction,
               [&](Operation *reduction, ArrayRef<IndexExpr> position) {
                 return team.reduce(reduction, position, 1);
               });
  Value result = b.read(b.kernel.result, index);
  b.when(b.both(b.isBelow(number, count), b.isBelow(b.thread, across)),
         [&] { b.storeResult(index, result); });
  return true;
}
