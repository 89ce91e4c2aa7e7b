//===- Loops.cpp - Loop, row and scatter kernels on the CPU ---------------===//

#include "CpuEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

using namespace mlir;
using namespace graft;

static unsigned limitWidth(unsigned width, const IndexExpr &extent) {
  std::optional<int64_t> known = extent.getConstant();
  if (!known)
    return width;
  return std::min<uint64_t>(width, llvm::bit_ceil<uint64_t>(*known));
}

static Value reduceRow(CpuEmitter &b, Operation *reduction,
                       ArrayRef<IndexExpr> index, unsigned width) {
  IndexExpr extent = getReducedExtent(reduction);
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

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuSerialAttr) {
  RowsAndColumns space(b.kernel);
  if (space.getColumns() == 0)
    return 0;
  return b.forEachTask({}, [&](const Shape &) {
    b.forEach(space.getRows(), [&](const IndexExpr &row) {
      b.forEach(space.getColumns(), [&](const IndexExpr &column) {
        b.emitResults(space.getIndex(row, column));
      });
    });
  });
}

static IndexExpr emitRows(CpuEmitter &b, schedule::CpuLoopAttr schedule) {
  return b.forEachTask(b.kernel.rows, [&](Shape row) {
    b.reduceWith(Role::RowReduction, row,
                 [&](Operation *reduction, ArrayRef<IndexExpr> index) {
                   return reduceRow(b, reduction, index,
                                    schedule.getReductionWidth());
                 });
    for (unsigned lead : b.kernel.getLeads()) {
      RowsAndColumns space(b.kernel, lead);
      IndexExpr columns = space.getColumns();
      b.forEachVector(columns, limitWidth(schedule.getWidth(), columns),
                      [&](const IndexExpr &column) {
                        b.emitResults(space.getIndex(row[0], column), lead);
                      });
    }
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuLoopAttr schedule) {
  if (b.kernel.emitter == Emitter::Row)
    return emitRows(b, schedule);
  RowsAndColumns space(b.kernel);
  IndexExpr columns = space.getColumns();
  if (columns == 0)
    return 0;
  int64_t block = schedule.getBlock();
  IndexExpr blocks = block ? columns.ceilDiv(block) : IndexExpr(1);
  return b.forEachTask({space.getRows(), blocks}, [&](Shape task) {
    b.forEachVector(
        block ? b.getBlockSize(task[1], block, columns) : columns,
        limitWidth(schedule.getWidth(), columns), [&](const IndexExpr &column) {
          b.emitResults(space.getIndex(task[0], task[1] * block + column));
        });
  });
}
