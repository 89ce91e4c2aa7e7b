//===- Loops.cpp - Loop, row and scatter kernels on the CPU ---------------===//

#include "CpuEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

using namespace mlir;
using namespace graft;

/// A reduction runs over this many registers at once, to hide the latency of
/// each addition.
static constexpr unsigned kChains = 4;

static unsigned limitWidth(unsigned width, const IndexExpr &extent) {
  std::optional<int64_t> known = extent.getConstant();
  if (!known)
    return width;
  return std::min<uint64_t>(width, llvm::bit_ceil<uint64_t>(*known));
}

static Value reduceRow(CpuEmitter &b, Operation *reduction,
                       ArrayRef<IndexExpr> index) {
  IndexExpr extent = getReducedExtent(reduction);
  unsigned width =
      b.processor.getLanes(getElementTypeOrSelf(reduction->getResult(0)));
  if (b.kernel.ranges.getHint(extent) >= int64_t{2} * kChains * width)
    width *= kChains;
  width = limitWidth(width, extent);
  auto add = [&](const IndexExpr &step, Value running) {
    return b.combine(reduction, running, b.getTerm(reduction, index, step));
  };
  Value lanes =
      b.reduceSteps(reduction, extent.floorDiv(width), width,
                    [&](const IndexExpr &vector, Value running) {
                      return add(vector * width + b.getLane(width), running);
                    });
  lanes = b.finishVectors(extent, width, lanes,
                          [&](const IndexExpr &step, ValueRange running) {
                            return CpuEmitter::Values{add(step, running[0])};
                          })[0];
  return b.combineLanes(reduction, lanes);
}

IndexExpr graft::emitCpuLoops(CpuEmitter &b) {
  const Kernel &kernel = b.kernel;
  RowsAndColumns space(kernel);
  IndexExpr columns = space.getColumns();
  if ((kernel.accumulates || kernel.isOrdered) && columns != 0)
    return b.forEachTask({}, [&](const Shape &) {
      b.forEach(space.getRows(), [&](const IndexExpr &row) {
        b.forEach(columns, [&](const IndexExpr &column) {
          b.emitResult(space.getIndex(row, column));
        });
      });
    });
  unsigned width = b.processor.getLanes(getElementTypeOrSelf(kernel.result));
  if (kernel.hasColumnReduction)
    width *= kChains;
  width = limitWidth(width, columns);

  // Long rows are cut into several tasks, unless a reduction spans them.
  int64_t blockSize = kernel.hasColumnReduction ? width : 4096;
  bool cut = kernel.emitter != Emitter::Row &&
             kernel.ranges.getHint(columns) > blockSize;
  IndexExpr blocks = cut ? columns.ceilDiv(blockSize) : IndexExpr(1);
  if (columns == 0)
    return 0;
  return b.forEachTask({space.getRows(), blocks}, [&](Shape task) {
    if (kernel.emitter == Emitter::Row)
      b.reduceWith(Role::RowReduction,
                   [&](Operation *reduction, ArrayRef<IndexExpr> index) {
                     return reduceRow(b, reduction, index);
                   });
    IndexExpr count =
        cut ? b.getBlockSize(task[1], blockSize, columns) : columns;
    b.forEachVector(count, width, [&](const IndexExpr &column) {
      b.emitResult(space.getIndex(task[0], task[1] * blockSize + column));
    });
  });
}
