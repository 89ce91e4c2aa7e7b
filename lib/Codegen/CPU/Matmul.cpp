//===- Matmul.cpp - Register-blocked matrix products on the CPU -----------===//
//
// A task multiplies a block of rows by one panel of columns, which stays in the
// second-level cache meanwhile, and its tiles between them fetch the panel of
// the next task. Unless the depth is small, each tile passes through a small
// buffer on its way out, so that the epilogue is emitted once and not for every
// register.
//
//===----------------------------------------------------------------------===//

#include "Panel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

/// A tile of one or two rows is bound by memory, which serves several streams
/// faster than one. They also give it enough independent sums.
static constexpr int64_t kStreamedRows = 4;

namespace {
class MatmulEmitter {
public:
  MatmulEmitter(CpuEmitter &b, schedule::CpuMatmulAttr schedule);
  IndexExpr emit();

private:
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  IndexExpr findRun();
  bool hasLeftPairs();
  Values addStep(const Shape &tileRows, const IndexExpr &step, ValueRange sums);
  Values addPair(const Shape &tileRows, const IndexExpr &pair, ValueRange sums);
  void finish(const IndexExpr &row, int64_t vector, Value sum);
  void multiplyTile(const Shape &tileRows, const IndexExpr &tileInBlock);
  void emitTile(const IndexExpr &tile, const IndexExpr &tileInBlock);

  CpuEmitter &b;
  Value lhs;
  Type element;
  IndexExpr rows;
  RowTiles tiles;
  int64_t blockTiles, typicalTiles, mostUnrolled;
  Panel panel;
  Memory buffer;
  Shape batch;
  /// The depth is covered in runs, along which `lhs` has a fixed stride.
  IndexExpr run;
  bool leftPairs, isBuffered;
};
} // namespace

MatmulEmitter::MatmulEmitter(CpuEmitter &b, schedule::CpuMatmulAttr schedule)
    : b(b), lhs(b.kernel.dominant->getOperand(0)),
      element(getElementTypeOrSelf(lhs)), rows(getShape(lhs).end()[-2]),
      tiles(rows, schedule.getRows()), blockTiles(schedule.getBlock()),
      typicalTiles(std::clamp<int64_t>(b.kernel.ranges.getHint(tiles.count), 1,
                                       blockTiles)),
      mostUnrolled(schedule.getUnroll()),
      panel(b, b.kernel.dominant->getOperand(1), schedule),
      buffer(b.allocate(element, schedule.getRows() * panel.width)),
      batch(getShape(lhs).size() - 2, IndexExpr(0)), run(findRun()),
      leftPairs(panel.hasPairs && hasLeftPairs()),
      isBuffered(!schedule.getInlineEpilogue()) {}

Shape MatmulEmitter::at(const IndexExpr &row, const IndexExpr &column) const {
  Shape index = batch;
  index.append({row, column});
  return index;
}

/// The windows of a convolution, or heads laid side by side, are several runs.
IndexExpr MatmulEmitter::findRun() {
  constexpr int64_t kMaxRuns = 512;
  int64_t depth = panel.depth.getConstant().value_or(0);
  for (int64_t runs = 1; runs <= std::min(depth / 2, kMaxRuns); ++runs) {
    int64_t length = depth / runs;
    if (depth % runs || (panel.hasPairs && length % 2))
      continue;
    IndexExpr step =
        IndexExpr::variable(1, runs) * length + IndexExpr::variable(0, length);
    auto place = b.locate(lhs, at(IndexExpr::variable(2, rows), step));
    if (!place || place->offset.splitLinear(0))
      return length;
  }
  return panel.depth;
}

bool MatmulEmitter::hasLeftPairs() {
  Shape index;
  for (auto [dim, size] : llvm::enumerate(getShape(lhs)))
    index.push_back(IndexExpr::variable(dim + 2, size));
  index.back() = IndexExpr::variable(1, panel.depth.floorDiv(run)) * run +
                 IndexExpr::variable(0, run);
  auto place = b.locate(lhs, index);
  auto address = place ? place->offset.splitLinear(0) : std::nullopt;
  return place && address && address->stride == 1 &&
         place->memory.element.isBF16();
}

Values MatmulEmitter::addStep(const Shape &tileRows, const IndexExpr &step,
                              ValueRange sums) {
  return b.addProducts(
      [&](unsigned row) { return b.read(lhs, at(tileRows[row], step)); },
      panel.read(step), sums);
}

Values MatmulEmitter::addPair(const Shape &tileRows, const IndexExpr &pair,
                              ValueRange sums) {
  auto readWord = [&](unsigned row) {
    auto place = b.locate(lhs, at(tileRows[row], pair * 2))
                     .value_or(CpuEmitter::Place());
    return b.splat(b.loadPair(place.memory, place.offset), panel.lanes);
  };
  Values words = panel.readPairs(pair), next = sums;
  if (leftPairs && b.processor.hasPairProduct() &&
      panel.lanes == b.processor.getLanes(element)) {
    auto asPairs = [&](Value word) -> Value {
      return vector::BitCastOp::create(
          b, VectorType::get(int64_t{2} * panel.lanes, b.getBF16Type()), word);
    };
    for (auto [position, sum] : llvm::enumerate(next))
      sum = LLVM::CallIntrinsicOp::create(
                b, sum.getType(), b.getStringAttr(Processor::kPairProduct),
                ValueRange{sum, asPairs(readWord(position / words.size())),
                           asPairs(words[position % words.size()])})
                .getResult(0);
    return next;
  }
  for (int64_t half : {0, 1}) {
    auto widen = [&](Value word) {
      Type i32 = b.getI32Type();
      word = half ? b.apply<arith::AndIOp>({word, b.constant(i32, -0x10000)})
                  : b.apply<arith::ShLIOp>({word, b.constant(i32, 16)});
      return b.convert<arith::BitcastOp>(word, element);
    };
    auto left = [&](unsigned row) {
      return leftPairs ? widen(readWord(row))
                       : b.read(lhs, at(tileRows[row], pair * 2 + half));
    };
    next = b.addProducts(left, Values(llvm::map_range(words, widen)), next);
  }
  return next;
}

static int64_t findDivisor(const IndexExpr &extent, int64_t most) {
  while (most > 1 && !extent.isMultipleOf(most))
    --most;
  return std::max<int64_t>(most, 1);
}

/// Passes one vector of a row's sums to the epilogue.
void MatmulEmitter::finish(const IndexExpr &row, int64_t vector, Value sum) {
  IndexExpr start = panel.first + vector * panel.lanes;
  // A vector wholly past the end must not even read what its lanes share.
  b.when(b.isBelow(start, panel.columns), [&] {
    auto emit = [&](Value mask) {
      llvm::SaveAndRestore restore(b.mask, mask);
      b.emitEpilogue(at(row, start + b.getLane(panel.lanes)), sum);
    };
    if (panel.columns.isMultipleOf(panel.lanes))
      return emit({});
    if (!b.kernel.checksIndices)
      return emit(panel.getMask(vector));
    // A gather is much slower under a mask.
    IndexExpr last = start + (panel.lanes - 1);
    b.when(b.isBelow(last, panel.columns), [&] { emit({}); });
    b.when(b.isBelow(panel.columns - 1, last),
           [&] { emit(panel.getMask(vector)); });
  });
}

void MatmulEmitter::multiplyTile(const Shape &tileRows,
                                 const IndexExpr &tileInBlock) {
  int64_t unit = panel.hasPairs ? 2 : 1;
  auto height = static_cast<int64_t>(tileRows.size());
  IndexExpr steps = run.floorDiv(unit);
  int64_t streams = findDivisor(steps, kStreamedRows / height);
  IndexExpr stream = steps.floorDiv(streams);
  int64_t unroll =
      findDivisor(stream, streams > 1 ? mostUnrolled / 2 : mostUnrolled / unit);
  IndexExpr groups = stream.floorDiv(unroll);
  IndexExpr runs = run == panel.depth ? 1 : panel.depth.floorDiv(run);
  int64_t advance =
      llvm::divideCeilSigned(panel.rowBytes * unit * unroll, typicalTiles);
  size_t count = tileRows.size() * panel.vectors;

  auto addGroup = [&](const IndexExpr &outer, const IndexExpr &group,
                      ValueRange running) {
    Values next;
    for (int64_t part : llvm::seq(streams)) {
      IndexExpr number = (outer * streams + part) * groups + group;
      for (int64_t line = 0; line < advance; line += kCacheLine)
        panel.prefetchNext(
            (tileInBlock * runs * streams * groups + number) * advance + line);
      Values sums = running.slice(next.size(), count);
      for (int64_t step : llvm::seq(unroll))
        sums = panel.hasPairs ? addPair(tileRows, number * unroll + step, sums)
                              : addStep(tileRows, number * unroll + step, sums);
      next.append(sums);
    }
    return next;
  };
  auto sumGroups = [&](const IndexExpr &begin, const IndexExpr &end) {
    Values sums(count * streams, b.constant(element, 0, panel.lanes));
    sums = b.loop(runs, sums, [&](const IndexExpr &outer, ValueRange before) {
      return b.loop(begin, end, groups, before,
                    [&](const IndexExpr &group, ValueRange now) {
                      return addGroup(outer, group, now);
                    });
    });
    for (size_t position = sums.size(); position-- > count;)
      sums[position - count] =
          b.apply<arith::AddFOp>({sums[position - count], sums[position]});
    sums.truncate(count);
    return sums;
  };
  auto store = [&](ValueRange sums, bool adds) {
    IndexExpr offset = b.getLane(panel.lanes);
    for (Value sum : sums) {
      b.store(buffer, offset,
              adds ? b.apply<arith::AddFOp>({b.load(buffer, offset), sum})
                   : sum);
      offset = offset + panel.lanes;
    }
  };
  if (!isBuffered) {
    for (auto [position, sum] : llvm::enumerate(sumGroups(0, groups)))
      finish(tileRows[position / panel.vectors], position % panel.vectors, sum);
    return;
  }
  if (b.kernel.ranges.isAtMost(stream, kMaxUnblockedDepth))
    return store(sumGroups(0, groups), /*adds=*/false);
  store(Values(count, b.constant(element, 0, panel.lanes)), /*adds=*/false);
  int64_t size = kDepthBlock / unroll;
  b.forEach(groups.ceilDiv(size), [&](const IndexExpr &block) {
    store(sumGroups(block * size, IndexExpr::min((block + 1) * size, groups)),
          /*adds=*/true);
  });
}

void MatmulEmitter::emitTile(const IndexExpr &tile,
                             const IndexExpr &tileInBlock) {
  IndexExpr firstRow = tiles.getFirst(b, tile), count = tiles.getSize(b, tile);
  auto forEachRow = [&](auto body) {
    b.forEach(count, [&](const IndexExpr &offset) {
      body(offset, b.bind(b.index(firstRow + offset), rows));
    });
  };
  // The rows of the result, and of a residual, lie too far apart for the
  // processor to see them coming.
  if (rows != 1)
    forEachRow([&](const IndexExpr &, const IndexExpr &row) {
      for (const CpuEmitter::Place &place :
           b.locateEpilogue(at(row, panel.first)))
        for (int64_t line = 0;
             line < panel.width * getElementBytes(place.memory.element);
             line += kCacheLine)
          b.prefetch(place, line);
    });
  tiles.withRows(b, tile, [&](const Shape &tileRows) {
    multiplyTile(tileRows, tileInBlock);
  });
  if (!isBuffered)
    return;
  forEachRow([&](const IndexExpr &offset, const IndexExpr &row) {
    for (int64_t vector : llvm::seq<int64_t>(panel.vectors))
      finish(row, vector,
             b.load(buffer, offset * panel.width + vector * panel.lanes +
                                b.getLane(panel.lanes)));
  });
}

IndexExpr MatmulEmitter::emit() {
  Shape space = getShape(lhs);
  space.pop_back_n(2);
  space.append(
      {tiles.count.ceilDiv(blockTiles), panel.columns.ceilDiv(panel.width)});
  return b.forEachTask(space, [&](Shape task) {
    IndexExpr number = task.pop_back_val(), block = task.pop_back_val();
    batch = task;
    panel.select(batch, number);
    b.forEach(b.getBlockSize(block, blockTiles, tiles.count),
              [&](const IndexExpr &tile) {
                emitTile(block * blockTiles + tile, tile);
              });
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuMatmulAttr schedule) {
  return MatmulEmitter(b, schedule).emit();
}
