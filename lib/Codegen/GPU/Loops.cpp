//===- Loops.cpp - Loop and scatter kernels on CUDA -----------------------===//

#include "GpuEmitter.h"

using namespace mlir;
using namespace graft;

void graft::emitGpuLoop(GpuEmitter &b) {
  if (emitGpuColumns(b) || emitGpuTranspose(b))
    return;
  RowsAndColumns space(b.kernel);
  unsigned width =
      b.kernel.accumulates ? 1 : b.getVectorWidth(space.getColumns());
  Shape vectors{space.getRows(), space.getColumns().floorDiv(width)};
  IndexExpr count = IndexExpr::product(vectors);
  IndexExpr block = b.launch(count.ceilDiv(kBlockThreads), kBlockThreads);
  IndexExpr number = block * kBlockThreads + b.thread;
  if (count == 0)
    return;
  b.when(b.isBelow(number, count), [&] {
    Shape point = b.getPoint(b.bind(b.index(number), count), vectors);
    b.emitResult(space.getIndex(point[0], point[1] * width + b.getLane(width)));
  });
}
