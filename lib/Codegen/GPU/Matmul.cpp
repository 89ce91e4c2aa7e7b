//===- Matmul.cpp - Tiled matrix products in shared memory ----------------===//
//
// A block computes one tile of the result. Both operands are staged in shared
// memory with the reduced dimension innermost, and the next stage is fetched
// into registers while this one is multiplied. A small product would leave most
// of the GPU idle, so there slices of a block's threads split each stage
// between them. Sums meet in shared memory, from where the epilogue reads whole
// rows.
//
//===----------------------------------------------------------------------===//

#include "GpuEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
struct Tiling {
  int64_t rows, columns, depth;
  /// The accumulators of one thread.
  int64_t threadRows, threadColumns;
  int64_t slices;

  int64_t getThreads() const {
    return slices * (rows / threadRows) * (columns / threadColumns);
  }
};

/// An operand, seen as lines (rows of the left, columns of the right) by depth.
struct Operand {
  Value tensor;
  bool isRight;
  IndexExpr lines, firstLine;
  int64_t tileLines;
  /// Where its stage starts in shared memory.
  int64_t offset;
  /// Fetches run along the dimension that is contiguous in memory.
  bool alongDepth = true;
  unsigned width = 1;
};

class MatmulEmitter {
public:
  explicit MatmulEmitter(GpuEmitter &b);
  void emit();

private:
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  void chooseFetch(Operand &operand) const;
  /// The line and depth, within a stage, of each vector that this thread moves.
  SmallVector<std::pair<IndexExpr, IndexExpr>> getShare(const Operand &operand);
  Values fetch(const IndexExpr &stage);
  void stash(ValueRange fetched);
  Values multiply(ValueRange sums);
  void finish(ValueRange sums);

  GpuEmitter &b;
  Type element;
  IndexExpr rows, columns, depth;
  Tiling tiling;
  /// Padding spreads the lines of a stage over the memory banks.
  int64_t pitch;
  SmallVector<Operand, 2> operands;
  Memory shared;
  Shape batch;
  IndexExpr thread, slice, threadRow, threadColumn;
};
} // namespace

/// Threads read this many steps of the reduction at once.
static constexpr int64_t kSteps = 4;

/// The largest tile that still gives every multiprocessor of a big GPU work.
static Tiling chooseTiling(const Kernel &kernel) {
  constexpr int64_t kEnoughBlocks = 128;
  static const Tiling large{128, 64, 16, 8, 4, 1}, medium{64, 64, 32, 4, 4, 1},
      small{32, 32, 64, 4, 4, 4}, deep{16, 32, 128, 4, 4, 8};
  Value product = kernel.dominant->getResult(0);
  // Only this one's shared memory suffices for f64.
  if (!getElementTypeOrSelf(product).isF32())
    return small;
  Shape shape = getShape(product);
  IndexExpr columns = shape.pop_back_val(), rows = shape.pop_back_val();
  for (const Tiling &tiling : {large, medium, small}) {
    IndexExpr blocks = IndexExpr::product(shape) * rows.floorDiv(tiling.rows) *
                       columns.floorDiv(tiling.columns);
    if (kernel.ranges.getHint(blocks) >= kEnoughBlocks)
      return tiling;
  }
  return kernel.ranges.getHint(getReducedExtent(kernel.dominant)) >= deep.depth
             ? deep
             : small;
}

MatmulEmitter::MatmulEmitter(GpuEmitter &b)
    : b(b), tiling(chooseTiling(b.kernel)), pitch(tiling.depth + kSteps) {
  Value lhs = b.kernel.dominant->getOperand(0);
  Value rhs = b.kernel.dominant->getOperand(1);
  element = getElementTypeOrSelf(lhs);
  rows = getShape(lhs).end()[-2];
  columns = getShape(rhs).back();
  depth = getShape(lhs).back();

  Shape space = getShape(lhs);
  space.pop_back_n(2);
  space.append({rows.ceilDiv(tiling.rows), columns.ceilDiv(tiling.columns)});
  IndexExpr block;
  std::tie(block, thread) =
      b.launch(IndexExpr::product(space), tiling.getThreads());
  batch = b.getPoint(block, space);
  IndexExpr firstColumn = batch.pop_back_val() * tiling.columns;
  IndexExpr firstRow = batch.pop_back_val() * tiling.rows;
  operands = {
      {lhs, false, rows, firstRow, tiling.rows, 0},
      {rhs, true, columns, firstColumn, tiling.columns, tiling.rows * pitch}};
  for (Operand &operand : operands)
    chooseFetch(operand);

  Shape place =
      b.getPoint(thread, {tiling.slices, tiling.rows / tiling.threadRows,
                          tiling.columns / tiling.threadColumns});
  slice = place[0];
  threadRow = place[1];
  threadColumn = place[2];
  shared =
      b.allocateShared(element, std::max((tiling.rows + tiling.columns) * pitch,
                                         tiling.slices * tiling.rows *
                                             (tiling.columns + 2 * kSteps)));
}

Shape MatmulEmitter::at(const IndexExpr &row, const IndexExpr &column) const {
  Shape index = batch;
  index.append({row, column});
  return index;
}

void MatmulEmitter::chooseFetch(Operand &operand) const {
  operand.alongDepth =
      getStoredForm(operand.tensor).hasContiguousRows != operand.isRight;
  operand.width = GpuEmitter::getVectorWidth(
      element, operand.alongDepth ? depth : operand.lines);
}

SmallVector<std::pair<IndexExpr, IndexExpr>>
MatmulEmitter::getShare(const Operand &operand) {
  int64_t inner =
      (operand.alongDepth ? tiling.depth : operand.tileLines) / operand.width;
  int64_t vectors = operand.tileLines * tiling.depth / operand.width;
  SmallVector<std::pair<IndexExpr, IndexExpr>> share;
  for (int64_t first = 0; first < vectors; first += tiling.getThreads()) {
    IndexExpr along = (thread + first).mod(inner) * operand.width;
    IndexExpr across = (thread + first).floorDiv(inner);
    share.emplace_back(operand.alongDepth ? across : along,
                       operand.alongDepth ? along : across);
  }
  return share;
}

/// A line past the end repeats the last, whose sums are never stored. Depth
/// past the end is zero.
Values MatmulEmitter::fetch(const IndexExpr &stage) {
  Values fetched;
  for (const Operand &operand : operands) {
    unsigned lineWidth = operand.alongDepth ? 1 : operand.width;
    unsigned stepWidth = operand.alongDepth ? operand.width : 1;
    for (auto [line, step] : getShare(operand)) {
      line = b.clamp((operand.firstLine + line).floorDiv(lineWidth),
                     operand.lines.floorDiv(lineWidth)) *
                 lineWidth +
             b.getLane(lineWidth);
      step = stage * tiling.depth + step;
      Value inside =
          depth.isMultipleOf(tiling.depth) ? Value() : b.isBelow(step, depth);
      step = step + b.getLane(stepWidth);
      Shape index = operand.isRight ? at(step, line) : at(line, step);
      fetched.push_back(
          b.when(inside, b.constant(element, 0, operand.width), [&] {
            return Values{
                b.splat(b.read(operand.tensor, index), operand.width)};
          })[0]);
    }
  }
  return fetched;
}

void MatmulEmitter::stash(ValueRange fetched) {
  for (const Operand &operand : operands) {
    IndexExpr lanes =
        b.getLane(operand.width) * (operand.alongDepth ? 1 : pitch);
    for (const auto &[line, step] : getShare(operand)) {
      b.store(shared, line * pitch + step + lanes + operand.offset,
              fetched.front());
      fetched = fetched.drop_front();
    }
  }
}

/// A thread's lines are spread over the tile, so that its neighbours read the
/// lines next to them, which lie in other banks.
Values MatmulEmitter::multiply(ValueRange running) {
  Values sums = running;
  int64_t sliceDepth = tiling.depth / tiling.slices;
  for (int64_t first = 0; first < sliceDepth; first += kSteps) {
    auto loadLines = [&](const Operand &operand, const IndexExpr &own,
                         int64_t count) {
      Values lines;
      for (int64_t line : llvm::seq(count))
        lines.push_back(
            b.load(shared, (own + line * (operand.tileLines / count)) * pitch +
                               slice * sliceDepth + first + b.getLane(kSteps) +
                               operand.offset));
      return lines;
    };
    Values left = loadLines(operands[0], threadRow, tiling.threadRows);
    Values right = loadLines(operands[1], threadColumn, tiling.threadColumns);
    for (int64_t step : llvm::seq(kSteps)) {
      auto pick = [&](Value line) -> Value {
        return vector::ExtractOp::create(b, line, step);
      };
      Values rowFactors = llvm::map_to_vector(left, pick);
      Values columnFactors = llvm::map_to_vector(right, pick);
      for (auto [position, sum] : llvm::enumerate(sums))
        sum = LLVM::FMAOp::create(b, rowFactors[position / right.size()],
                                  columnFactors[position % right.size()], sum);
    }
  }
  return sums;
}

void MatmulEmitter::finish(ValueRange sums) {
  int64_t rowPitch = tiling.columns + 2 * kSteps;
  int64_t slicePitch = tiling.rows * rowPitch;
  for (int64_t row : llvm::seq(tiling.threadRows))
    for (int64_t column : llvm::seq(tiling.threadColumns))
      b.store(
          shared,
          slice * slicePitch +
              (threadRow + row * (tiling.rows / tiling.threadRows)) * rowPitch +
              threadColumn + column * (tiling.columns / tiling.threadColumns),
          sums[row * tiling.threadColumns + column]);
  b.barrier();

  unsigned width = GpuEmitter::getVectorWidth(element, columns);
  int64_t across = tiling.columns / width, threads = tiling.getThreads();
  int64_t vectors = tiling.rows * across;
  b.forEach(IndexExpr(vectors).ceilDiv(threads), [&](const IndexExpr &round) {
    IndexExpr number = round * threads + thread;
    Shape point = b.getPoint(number, {tiling.rows, across});
    IndexExpr row = operands[0].firstLine + point[0];
    IndexExpr column = operands[1].firstLine + point[1] * width;
    Value inside = b.both(b.isBelow(row, rows), b.isBelow(column, columns));
    b.when(b.both(b.isBelow(number, vectors), inside), [&] {
      IndexExpr offset =
          point[0] * rowPitch + point[1] * width + b.getLane(width);
      Value sum = b.load(shared, offset);
      for (int64_t other : llvm::seq<int64_t>(1, tiling.slices))
        sum = b.apply<arith::AddFOp>(
            {sum, b.load(shared, offset + other * slicePitch)});
      b.emitEpilogue(at(b.bind(b.index(row), rows), column + b.getLane(width)),
                     sum);
    });
  });
}

void MatmulEmitter::emit() {
  IndexExpr stages = depth.ceilDiv(tiling.depth);
  Values nothing;
  for (const Operand &operand : operands)
    nothing.append(getShare(operand).size(),
                   b.constant(element, 0, operand.width));
  auto fetchIfAny = [&](const IndexExpr &stage) {
    return b.when(b.isBelow(stage, stages), nothing,
                  [&] { return fetch(stage); });
  };

  int64_t count = tiling.threadRows * tiling.threadColumns;
  Values state(count, b.constant(element, 0));
  state.append(fetchIfAny(0));
  state =
      b.loop(stages, state, [&](const IndexExpr &stage, ValueRange running) {
        stash(running.drop_front(count));
        b.barrier();
        Values fetched = fetchIfAny(stage + 1);
        Values next = multiply(running.take_front(count));
        b.barrier();
        next.append(fetched);
        return next;
      });
  finish(ValueRange(state).take_front(count));
}

void graft::emitGpuMatmul(GpuEmitter &b) { MatmulEmitter(b).emit(); }
