//===- Loops.cpp - Loop and row kernels on the CPU ------------------------===//

#include "RowParts.h"
#include "graft/Codegen/Fusion/OpRoles.h"

using namespace mlir;
using namespace graft;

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

/// A short row is one long chain of dependent steps. So each reduction is taken
/// for a whole block of rows, whose chains the processor overlaps.
static IndexExpr emitRows(CpuEmitter &b, schedule::CpuLoopAttr schedule) {
  const IndexExpr &rows = b.kernel.rows;
  int64_t block = std::max<int64_t>(schedule.getBlock(), 1);
  return b.forEachTask(rows.ceilDiv(block), [&](Shape task) {
    SmallVector<std::pair<Value, Memory>> known;
    auto forEachRow =
        [&](function_ref<void(const IndexExpr &, const IndexExpr &)> body) {
          b.forEach(
              b.getBlockSize(task[0], block, rows), [&](const IndexExpr &own) {
                IndexExpr row = b.bind(b.index(task[0] * block + own), rows);
                b.reduceWith(
                    Role::RowReduction, row,
                    [&](Operation *reduction, ArrayRef<IndexExpr> index) {
                      return reduceRow(b, reduction, index,
                                       schedule.getReductionWidth());
                    });
                for (auto [reduced, memory] : known)
                  b.assume(reduced, delinearize(row, getShape(reduced)),
                           b.load(memory, own));
                body(row, own);
              });
        };
    for (Operation &op : b.kernel.function.front()) {
      if (block == 1 || getRole(&op) != Role::RowReduction ||
          IndexExpr::product(getShape(op.getResult(0))) != rows)
        continue;
      Value reduced = op.getResult(0);
      Memory memory = b.allocate(getElementTypeOrSelf(reduced), block);
      forEachRow([&](const IndexExpr &row, const IndexExpr &own) {
        b.store(memory, own,
                b.read(reduced, delinearize(row, getShape(reduced))));
      });
      known.emplace_back(reduced, memory);
    }
    forEachRow([&](const IndexExpr &row, const IndexExpr &) {
      for (unsigned lead : b.kernel.getLeads())
        emitRow(b, lead, schedule.getWidth(), row, 0,
                RowsAndColumns(b.kernel, lead).getColumns());
    });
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
    emitRow(b, 0, schedule.getWidth(), task[0], task[1] * block,
            block ? b.getBlockSize(task[1], block, columns) : columns);
  });
}
