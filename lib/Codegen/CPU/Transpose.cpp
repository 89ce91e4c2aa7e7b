//===- Transpose.cpp - Loop kernels that compute across their rows --------===//
//
// The lanes run along another dimension than the one that is contiguous in the
// results, either because the inputs lie that way or because the rows are
// short. Shuffles then put the values in the order in which they are stored.
//
//===----------------------------------------------------------------------===//

#include "CpuEmitter.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kShortestSide = 8;

namespace {
/// Dimensions of the first result that count as one, the outermost first.
struct Run {
  void prepend(int64_t dim, const Shape &shape) {
    dims.insert(dims.begin(), dim);
    sizes.insert(sizes.begin(), shape[dim]);
  }
  IndexExpr getExtent() const { return IndexExpr::product(sizes); }
  Shape place(Shape index, const IndexExpr &position) const {
    for (auto [dim, own] : llvm::zip(dims, delinearize(position, sizes)))
      index[dim] = own;
    return index;
  }

  SmallVector<int64_t> dims;
  Shape sizes;
};

/// The lanes run along `across` to compute, and along `along` to store.
class Axes {
public:
  explicit Axes(const Kernel &kernel);
  bool findTransposed();
  bool findShort();
  Shape getIndex(const IndexExpr &other) const {
    return others.place(Shape(shape.size()), other);
  }

  Run others, across, along;

private:
  bool extend(Run &run, int64_t dim, bool computes);
  void finish();

  const Kernel &kernel;
  Shape shape;
  /// The dimensions that no run has yet, as they lie in the result's memory.
  SmallVector<int64_t> rest;
};
} // namespace

Axes::Axes(const Kernel &kernel)
    : kernel(kernel), shape(getShape(kernel.results.front())) {
  if (kernel.emitter == Emitter::Loop && IndexExpr::product(shape) != 0)
    rest = llvm::filter_to_vector(RowsAndColumns(kernel).getOrder(),
                                  [&](int64_t dim) { return shape[dim] != 1; });
}

/// Adds a dimension, unless the run's reads or stores would need a division.
bool Axes::extend(Run &run, int64_t dim, bool computes) {
  Run longer = run;
  longer.prepend(dim, shape);
  unsigned variable = shape.size();
  Shape index = longer.place(getAnyIndex(shape),
                             IndexExpr::variable(variable, longer.getExtent()));
  if (!run.dims.empty() &&
      !(computes ? kernel.readsRegularly(index, variable)
                 : kernel.storesRegularly(index, variable)))
    return false;
  run = longer;
  llvm::erase(rest, dim);
  return true;
}

void Axes::finish() {
  for (int64_t dim : llvm::reverse(rest))
    others.prepend(dim, shape);
}

bool Axes::findTransposed() {
  if (rest.size() < 2)
    return false;
  // How many of the elements read are contiguous along each dimension.
  SmallVector<int64_t> votes(shape.size(), 0);
  auto vote = [&](Value tensor, ArrayRef<IndexExpr> position) {
    if (!isa<BlockArgument>(tensor))
      return true;
    IndexExpr offset = Source{tensor, Shape(position)}.getOffset();
    for (int64_t dim : rest)
      if (auto address = offset.splitLinear(dim);
          address && address->stride == 1 &&
          offset.dependsOnVariable(rest.back()))
        votes[dim] +=
            kernel.ranges.getHint(IndexExpr::product(getShape(tensor)));
    return true;
  };
  for (auto [number, result] : llvm::enumerate(kernel.results))
    forEachPart(result, kernel.getCompanionIndex(number, 0, getAnyIndex(shape)),
                vote);
  auto *best = llvm::max_element(votes);
  if (*best == votes[rest.back()])
    return false;
  extend(along, rest.back(), /*computes=*/false);
  SmallVector<int64_t> before = rest;
  extend(across, best - votes.begin(), /*computes=*/true);
  while (llvm::any_of(SmallVector<int64_t>(rest), [&](int64_t dim) {
    return extend(across, dim, /*computes=*/true);
  })) {
  }
  while (!rest.empty() && rest.back() == before.pop_back_val() &&
         extend(along, rest.back(), /*computes=*/false)) {
  }
  finish();
  return kernel.ranges.getHint(across.getExtent()) >= kShortestSide &&
         kernel.ranges.getHint(along.getExtent()) >= kShortestSide;
}

bool Axes::findShort() {
  if (rest.size() < 2 || kernel.hasColumnReduction ||
      RowsAndColumns(kernel).getColumns().getConstant().value_or(INT64_MAX) >=
          kShortestSide)
    return false;
  extend(along, rest.back(), /*computes=*/false);
  while (!rest.empty() && extend(across, rest.back(), /*computes=*/true)) {
  }
  finish();
  return along.getExtent().getConstant() &&
         kernel.ranges.getHint(across.getExtent()) >= kShortestSide;
}

bool graft::readsAcrossRows(const Kernel &kernel) {
  return Axes(kernel).findTransposed();
}

bool graft::hasShortRows(const Kernel &kernel) {
  return Axes(kernel).findShort();
}

/// Gives the transpose of a block on the stack, in squares of `width`.
static Memory turn(CpuEmitter &b, const Memory &from, const IndexExpr &rows,
                   const IndexExpr &columns, unsigned width, int64_t pitch) {
  Memory to = b.allocate(from.element, pitch * pitch);
  IndexExpr lane = b.getLane(width);
  b.forEach(rows.ceilDiv(width), [&](const IndexExpr &down) {
    b.forEach(columns.ceilDiv(width), [&](const IndexExpr &right) {
      b.copyTransposed({from, (down * pitch + right) * width + lane}, pitch,
                       {to, (right * pitch + down) * width + lane}, pitch);
    });
  });
  return to;
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuTransposeAttr schedule) {
  Axes axes(b.kernel);
  axes.findTransposed();
  int64_t side = schedule.getBlock();
  unsigned width = schedule.getWidth();
  IndexExpr height = axes.along.getExtent(), length = axes.across.getExtent();
  Shape space{axes.others.getExtent(), height.ceilDiv(side),
              length.ceilDiv(side)};
  // A thread keeps to its part of the longer side, as in the kernels around.
  bool isSwapped =
      b.kernel.ranges.getHint(length) > b.kernel.ranges.getHint(height);
  if (isSwapped)
    std::swap(space[1], space[2]);
  return b.forEachTask(space, [&](Shape task) {
    if (isSwapped)
      std::swap(task[1], task[2]);
    IndexExpr rows = b.getBlockSize(task[1], side, height);
    IndexExpr columns = b.getBlockSize(task[2], side, length);
    Shape corner = axes.getIndex(task[0]);
    SmallVector<Memory> blocks;
    b.forEach(rows, [&](const IndexExpr &row) {
      Shape line = axes.along.place(
          corner, b.bind(b.index(task[1] * side + row), height));
      b.forEachVector(columns, width, [&](const IndexExpr &column) {
        Values values =
            b.readResults(axes.across.place(line, task[2] * side + column));
        llvm::SaveAndRestore allLanes(b.mask, Value());
        for (auto [number, value] : llvm::enumerate(values)) {
          if (number == blocks.size())
            blocks.push_back(
                b.allocate(getElementTypeOrSelf(value), side * side));
          b.store(blocks[number], row * side + column, value);
        }
      });
    });
    for (Memory &block : blocks)
      block = turn(b, block, rows, columns, width, side);
    b.forEach(columns, [&](const IndexExpr &column) {
      Shape line = axes.across.place(
          corner, b.bind(b.index(task[2] * side + column), length));
      b.forEachVector(rows, width, [&](const IndexExpr &row) {
        Values values;
        for (const Memory &block : blocks)
          values.push_back(b.load(block, column * side + row));
        b.storeResults(axes.along.place(line, task[1] * side + row), values);
      });
    });
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuInterleaveAttr schedule) {
  Axes axes(b.kernel);
  axes.findShort();
  Run both = axes.across;
  both.dims.append(axes.along.dims);
  both.sizes.append(axes.along.sizes);
  IndexExpr rows = axes.across.getExtent();
  int64_t length = axes.along.getExtent().getConstant().value_or(0);
  int64_t block = schedule.getBlock();
  unsigned width = limitWidth(schedule.getWidth(), rows);
  IndexExpr lane = b.getLane(width);

  auto emitRows = [&](const Shape &corner, const IndexExpr &row) {
    SmallVector<Values> results(b.kernel.results.size());
    for (int64_t column : llvm::seq(length))
      for (auto [columns, value] :
           llvm::zip(results, b.readResults(axes.along.place(
                                  axes.across.place(corner, row), column))))
        columns.push_back(b.splat(value, width));
    for (int64_t start = 0; start < length * width; start += width) {
      SmallVector<int64_t> picks, owners;
      for (int64_t position : llvm::seq(start, start + width)) {
        owners.push_back(position / length);
        picks.push_back(position % length * width + owners.back());
      }
      llvm::SaveAndRestore restore(b.mask, b.mask ? b.shuffle(b.mask, owners)
                                                  : Value());
      b.storeResults(both.place(corner, (row - lane) * length + start + lane),
                     llvm::map_to_vector(results, [&](const Values &columns) {
                       return b.shuffle(columns, picks);
                     }));
    }
  };
  return b.forEachTask({axes.others.getExtent(), rows.ceilDiv(block)},
                       [&](Shape task) {
                         b.forEachVector(b.getBlockSize(task[1], block, rows),
                                         width, [&](const IndexExpr &row) {
                                           emitRows(axes.getIndex(task[0]),
                                                    task[1] * block + row);
                                         });
                       });
}
