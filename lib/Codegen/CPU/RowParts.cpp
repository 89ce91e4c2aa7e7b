//===- RowParts.cpp - One row of a loop kernel, part by part --------------===//

#include "RowParts.h"

#include "llvm/Support/SaveAndRestore.h"

#include <set>

using namespace mlir;
using namespace graft;

/// Whether the kernel may be emitted so many times.
static bool isAffordable(const Kernel &kernel, size_t copies) {
  constexpr size_t kMaxCopies = 64, kMaxOps = 4096;
  return copies <= kMaxCopies &&
         copies * kernel.function.front().getOperations().size() <= kMaxOps;
}

/// The columns at which a row passes from one part to the next, with its two
/// ends. None if it is to stay whole.
static SmallVector<int64_t>
findCuts(const Kernel &kernel, const RowsAndColumns &space, unsigned lead) {
  int64_t columns = space.getColumns().getConstant().value_or(0);
  if (!columns || kernel.dominant)
    return {};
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
  for (unsigned result : kernel.getCompanions(lead))
    forEachPart(kernel.results[result],
                kernel.getCompanionIndex(result, lead, index), visit);
  if (cuts.size() == 2 || !isAffordable(kernel, cuts.size() - 1))
    return {};
  return SmallVector<int64_t>(cuts.begin(), cuts.end());
}

/// Emits `body` for each part, to run for the one in which `position` lies.
static void searchParts(CpuEmitter &b, const IndexExpr &position,
                        ArrayRef<int64_t> cuts, function_ref<void()> body) {
  if (cuts.size() == 2) {
    llvm::SaveAndRestore restore(b.stretch);
    b.stretch = {position, cuts[0], cuts[1]};
    return body();
  }
  size_t half = cuts.size() / 2;
  b.when(b.isBelow(position, cuts[half]),
         [&] { searchParts(b, position, cuts.take_front(half + 1), body); });
  b.when(b.isBelow(cuts[half] - 1, position),
         [&] { searchParts(b, position, cuts.drop_front(half), body); });
}

/// Does so for a concatenation in one of whose parts all of the row lies, if
/// there is one.
static void withPartOfRow(CpuEmitter &b, const RowsAndColumns &space,
                          unsigned lead, const IndexExpr &row,
                          function_ref<void()> body) {
  SmallVector<int64_t> cuts;
  IndexExpr found;
  // No variable of the emitter's has this number.
  constexpr unsigned kColumn = UINT_MAX;
  auto visit = [&](Value tensor, ArrayRef<IndexExpr> position) {
    auto concat = tensor.getDefiningOp<ConcatOp>();
    if (concat && cuts.empty() &&
        !concat.getType().isDynamicDim(concat.getDim()) &&
        !position[concat.getDim()].dependsOnVariable(kColumn) &&
        isAffordable(b.kernel, concat.getInputs().size())) {
      found = position[concat.getDim()];
      cuts.push_back(0);
      for (Value part : concat.getInputs())
        cuts.push_back(
            cuts.back() +
            getShape(part)[concat.getDim()].getConstant().value_or(0));
      if (cuts.back() != concat.getType().getDimSize(concat.getDim()))
        cuts.clear();
    }
    return cuts.empty();
  };
  if (b.kernel.emitter == Emitter::Loop)
    forEachSource(
        b.kernel.results[lead],
        space.getIndex(row, IndexExpr::variable(kColumn, space.getColumns())),
        visit);
  if (cuts.empty())
    return body();
  searchParts(b, found, cuts, body);
}

void graft::emitRow(CpuEmitter &b, unsigned lead, unsigned width,
                    const IndexExpr &row, const IndexExpr &first,
                    const IndexExpr &count) {
  RowsAndColumns space(b.kernel, lead);
  SmallVector<int64_t> cuts = findCuts(b.kernel, space, lead);
  if (cuts.empty())
    return withPartOfRow(b, space, lead, row, [&] {
      b.forEachVector(count, limitWidth(width, space.getColumns()),
                      [&](const IndexExpr &column) {
                        b.emitResults(space.getIndex(row, first + column),
                                      lead);
                      });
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
