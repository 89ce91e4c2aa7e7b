//===- Loops.cpp - Loop, row and scatter kernels on the CPU ---------------===//

#include "CpuEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

#include "llvm/Support/SaveAndRestore.h"

#include <set>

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

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuOrderedScatterAttr schedule) {
  auto scatter = cast<ScatterOp>(b.kernel.dominant);
  Shape shape = getShape(scatter.getUpdates()), space(shape.size(), 1);
  if (IndexExpr::product(shape) == 0)
    return 0;
  BitVector separate = findSeparateDims(scatter);
  for (unsigned dim : separate.set_bits())
    space[dim] = shape[dim];
  bool hasVectors = !shape.empty() && separate.back();
  int64_t block = schedule.getBlock();
  if (hasVectors)
    space.back() = block ? shape.back().ceilDiv(block) : 1;
  return b.forEachTask(space, [&](const Shape &task) {
    Shape index;
    std::function<void(const IndexExpr &)> enter;
    auto descend = [&] {
      size_t dim = index.size();
      if (dim == shape.size())
        b.emitResults(index);
      else if (!separate[dim])
        b.forEach(shape[dim], enter);
      else if (dim + 1 < shape.size())
        enter(task[dim]);
      else
        b.forEachVector(block ? b.getBlockSize(task[dim], block, shape[dim])
                              : shape[dim],
                        limitWidth(schedule.getWidth(), shape[dim]),
                        [&](const IndexExpr &column) {
                          enter(task[dim] * block + column);
                        });
    };
    enter = [&](const IndexExpr &position) {
      index.push_back(position);
      descend();
      index.pop_back();
    };
    descend();
  });
}

/// The columns at which a row passes from one part of a concatenation to the
/// next, with its two ends. None if that would make too much code.
static SmallVector<int64_t>
findCuts(const Kernel &kernel, const RowsAndColumns &space, unsigned lead) {
  constexpr size_t kMaxCuts = 66, kMaxOps = 4096;
  int64_t columns = space.getColumns().getConstant().value_or(0);
  IndexExpr column = IndexExpr::variable(1, columns);
  Shape index = space.getIndex(IndexExpr::variable(0, space.getRows()), column);
  std::set<int64_t> cuts{0, columns};
  auto visit = [&](Value tensor, ArrayRef<IndexExpr> position) {
    auto concat = tensor.getDefiningOp<ConcatOp>();
    if (!concat)
      return true;
    IndexExpr end = column - position[concat.getDim()];
    for (Value part : concat.getInputs().drop_back()) {
      end = end + getShape(part)[concat.getDim()];
      cuts.insert(
          std::clamp<int64_t>(end.getConstant().value_or(0), 0, columns));
    }
    return true;
  };
  if (!columns || kernel.dominant)
    return {};
  for (unsigned result : kernel.getCompanions(lead))
    forEachPart(kernel.results[result],
                kernel.getCompanionIndex(result, lead, index), visit);
  size_t ops = kernel.function.front().getOperations().size();
  if (cuts.size() == 2 || cuts.size() > kMaxCuts || cuts.size() * ops > kMaxOps)
    return {};
  return SmallVector<int64_t>(cuts.begin(), cuts.end());
}

/// Stores `count` columns of a row, from `first` on, with a loop for each part.
static void emitRow(CpuEmitter &b, unsigned lead, unsigned width,
                    const IndexExpr &row, const IndexExpr &first,
                    const IndexExpr &count) {
  RowsAndColumns space(b.kernel, lead);
  SmallVector<int64_t> cuts = findCuts(b.kernel, space, lead);
  if (cuts.empty())
    return b.forEachVector(count, limitWidth(width, space.getColumns()),
                           [&](const IndexExpr &column) {
                             b.emitResults(space.getIndex(row, first + column),
                                           lead);
                           });
  for (size_t part : llvm::seq(cuts.size() - 1)) {
    int64_t begin = cuts[part], end = cuts[part + 1];
    IndexExpr start = begin, size = end - begin;
    if (count != space.getColumns()) {
      start = b.bind(b.index(IndexExpr::max(first, begin)), space.getColumns());
      size = b.bind(b.index(IndexExpr::max(
                        IndexExpr::min(first + count, end) - start, 0)),
                    size + 1);
    }
    b.forEachVector(size, limitWidth(width, end - begin),
                    [&](const IndexExpr &offset) {
                      llvm::SaveAndRestore restore(b.stretch);
                      b.stretch = {start + offset, begin, end};
                      b.emitResults(space.getIndex(row, start + offset), lead);
                    });
  }
}

static IndexExpr emitRows(CpuEmitter &b, schedule::CpuLoopAttr schedule) {
  return b.forEachTask(b.kernel.rows, [&](Shape row) {
    b.reduceWith(Role::RowReduction, row,
                 [&](Operation *reduction, ArrayRef<IndexExpr> index) {
                   return reduceRow(b, reduction, index,
                                    schedule.getReductionWidth());
                 });
    for (unsigned lead : b.kernel.getLeads())
      emitRow(b, lead, schedule.getWidth(), row[0], 0,
              RowsAndColumns(b.kernel, lead).getColumns());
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
