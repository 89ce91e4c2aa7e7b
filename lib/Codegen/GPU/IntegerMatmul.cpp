//===- IntegerMatmul.cpp - Products of bytes on CUDA ----------------------===//
//
// Both operands have the depth innermost, and go straight from memory to
// registers. With few rows, `dp4a` adds four products at a time. With more, the
// tensor cores take 16 rows by 8 columns over 32 steps.
//
//===----------------------------------------------------------------------===//

#include "Tile.h"
#include "graft/Codegen/Emit/IntegerOperands.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
/// Reads runs of quads, in one access where it can.
class Operands : public IntegerOperands {
public:
  explicit Operands(GpuEmitter &b) : IntegerOperands(b), b(b) {}

  /// Run number `run` of `count` quads, which must be whole words.
  Values readRow(const IndexExpr &row, const IndexExpr &run, int64_t count) {
    Value bytes =
        b.read(op.getLhs(), {row, run * (4 * count) + b.getLane(4 * count)});
    return split(vector::BitCastOp::create(
        b, VectorType::get(count, b.getI32Type()), b.splat(bytes, 4 * count)));
  }
  Values readColumn(const IndexExpr &column, const IndexExpr &run,
                    int64_t count) {
    int64_t size = count / wordQuads;
    Value words = b.read(op.getRhs(), {run * size + b.getLane(size), column});
    Values quads;
    for (Value word : split(b.splat(words, size)))
      for (int64_t quad : llvm::seq(wordQuads))
        quads.push_back(unpack(word, quad));
    return quads;
  }
  Value addGroup(Value total, Value sum, const IndexExpr &row,
                 const IndexExpr &column, const IndexExpr &group) {
    Value scales = op.getColumnScales();
    return IntegerOperands::addGroup(total, sum, row, group,
                                     scales ? b.read(scales, {group, column})
                                            : scales);
  }
  /// Passes a sum to the epilogue, if its place exists and `isOwn` holds.
  void finish(const IndexExpr &row, const IndexExpr &column, Value sum,
              Value isOwn = {}) {
    Shape shape = getShape(op.getType());
    Value exists =
        b.both(b.isBelow(row, shape[0]), b.isBelow(column, shape[1]));
    b.when(b.both(isOwn, exists), [&] {
      b.emitEpilogue(
          {b.bind(b.index(row), shape[0]), b.bind(b.index(column), shape[1])},
          sum);
    });
  }

private:
  Values split(Value words) {
    if (!isa<VectorType>(words.getType()))
      return {words};
    return llvm::map_to_vector(
        llvm::seq<int64_t>(getLaneCount(words)), [&](int64_t lane) -> Value {
          return vector::ExtractOp::create(b, words, lane);
        });
  }

  GpuEmitter &b;
};
} // namespace

static Value addDot(GpuEmitter &b, Value sum, Value inputs, Value weights) {
  return LLVM::CallIntrinsicOp::create(b, sum.getType(),
                                       b.getStringAttr("llvm.nvvm.idp4a.s.u"),
                                       ValueRange{inputs, weights, sum})
      .getResult(0);
}

/// Members take runs of up to 16 bytes in turn. Scaling is linear, so each
/// scales its own part of a group, and the first part has the offset.
void graft::emit(GpuEmitter &b, schedule::GpuIntegerDotsAttr schedule) {
  Operands operands(b);
  IntegerMatmulOp op = operands.op;
  Shape shape = getShape(op.getType());
  int64_t team = schedule.getTeam(), teams = schedule.getThreads() / team;
  Shape space{shape[0].ceilDiv(schedule.getRows()), shape[1].ceilDiv(teams)};
  IndexExpr block = b.launch(IndexExpr::product(space), schedule.getThreads());
  if (IndexExpr::product(space) == 0)
    return;
  Shape corner = b.getPoint(block, space);
  Shape own = b.getPoint(b.thread, {teams, team});
  IndexExpr firstRow = corner[0] * schedule.getRows();
  IndexExpr place = corner[1] * teams + own[0],
            column = b.clamp(place, shape[1]);
  Shape rows;
  for (int64_t row : llvm::seq(schedule.getRows()))
    rows.push_back(b.clamp(firstRow + row, shape[0]));

  int64_t groupQuads = operands.groupWords * operands.wordQuads;
  int64_t quads = fitWidth(kVectorBytes / 4, groupQuads);
  int64_t parts = groupQuads / quads, runs = op.getNumGroups() * parts;
  auto addRun = [&](const IndexExpr &round, ValueRange before) {
    IndexExpr turn = round * team + own[1], run = b.clamp(turn, runs);
    IndexExpr group = run.floorDiv(parts);
    Values weights = operands.readColumn(column, run, quads), next;
    for (auto [row, total] : llvm::zip(rows, before)) {
      Value sum = b.select(b.isBelow(run.mod(parts), 1),
                           b.read(op.getOffsets(), {row, group}),
                           b.constant(b.getI32Type(), 0));
      for (auto [inputs, each] :
           llvm::zip(operands.readRow(row, run, quads), weights))
        sum = addDot(b, sum, inputs, each);
      next.push_back(b.select(b.isBelow(turn, runs),
                              operands.addGroup(total, sum, row, column, group),
                              total));
    }
    return next;
  };
  Type element = op.getType().getElementType();
  Values totals = b.loop(llvm::divideCeilSigned(runs, team),
                         Values(rows.size(), b.constant(element, 0)), addRun);
  for (auto [row, total] : llvm::enumerate(totals)) {
    for (unsigned bits = 1; bits < team; bits *= 2)
      total = buildBinary(b, BinaryKind::Add, total, b.exchange(total, bits));
    operands.finish(firstRow + static_cast<int64_t>(row), place, total,
                    b.isBelow(own[1], 1));
  }
}

/// One `mma.sync`, on two quads each of two rows and of one column.
static void addTile(GpuEmitter &b, ValueRange upper, ValueRange lower,
                    ValueRange column, ArrayRef<Value *> sums) {
  Value after = NVVM::MmaOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(b.getContext(),
                                       SmallVector<Type>(4, b.getI32Type())),
      ValueRange{upper[0], lower[0], upper[1], lower[1]}, column,
      llvm::map_to_vector(sums, [](Value *sum) { return *sum; }),
      ArrayRef<int64_t>{kMmaShape.rows, kMmaShape.columns, 2 * kMmaShape.depth},
      std::nullopt, NVVM::MMAIntOverflow::wrapped,
      std::array{NVVM::MMATypes::s8, NVVM::MMATypes::u8},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [position, sum] : llvm::enumerate(sums))
    *sum = LLVM::ExtractValueOp::create(b, after, position);
}

/// A sum does not care for the order of its steps. So of each 32, a thread
/// takes the eight that lie together in memory as its part of both fragments.
void graft::emit(GpuEmitter &b, schedule::GpuIntegerTilesAttr schedule) {
  constexpr int64_t kLines = 8, kMembers = 4;
  Operands operands(b);
  IntegerMatmulOp op = operands.op;
  Shape shape = getShape(op.getType());
  int64_t warps = schedule.getThreads() / kWarpSize;
  Shape space{shape[1].ceilDiv(warps * schedule.getColumns()),
              shape[0].ceilDiv(schedule.getRows())};
  IndexExpr block = b.launch(IndexExpr::product(space), schedule.getThreads());
  if (IndexExpr::product(space) == 0)
    return;
  Shape corner = b.getPoint(block, space);
  Shape own = b.getPoint(b.thread, {warps, kLines, kMembers});
  IndexExpr firstColumn = (corner[0] * warps + own[0]) * schedule.getColumns();
  // The thread's rows, the columns that it loads, and those whose sums it has.
  Shape rows, loaded, columns;
  for (int64_t row = 0; row < schedule.getRows(); row += kLines)
    rows.push_back(corner[1] * schedule.getRows() + row + own[1]);
  for (int64_t column = 0; column < schedule.getColumns(); column += kLines) {
    loaded.push_back(b.clamp(firstColumn + column + own[1], shape[1]));
    for (int64_t side : {0, 1})
      columns.push_back(firstColumn + column + own[2] * 2 + side);
  }
  auto clampAll = [&](const Shape &places, const IndexExpr &extent) {
    return llvm::map_to_vector(
        places, [&](const IndexExpr &place) { return b.clamp(place, extent); });
  };
  auto safeRows = clampAll(rows, shape[0]);
  auto safeColumns = clampAll(columns, shape[1]);
  size_t pitch = columns.size();

  auto addSteps = [&](const IndexExpr &run, ValueRange before) {
    Values sums = before;
    auto inputs = llvm::map_to_vector(safeRows, [&](const IndexExpr &row) {
      return operands.readRow(row, run, 2);
    });
    for (auto [number, column] : llvm::enumerate(loaded)) {
      Values weights = operands.readColumn(column, run, 2);
      for (size_t row = 0; row < rows.size(); row += 2) {
        Value *upper = &sums[row * pitch + 2 * number];
        addTile(b, inputs[row], inputs[row + 1], weights,
                {upper, upper + 1, upper + pitch, upper + pitch + 1});
      }
    }
    return sums;
  };
  int64_t rounds = op.getGroupDepth() / (2 * kMmaShape.depth);
  auto addGroup = [&](const IndexExpr &group, ValueRange before) {
    Values sums;
    for (const IndexExpr &row : safeRows)
      sums.append(pitch, b.read(op.getOffsets(), {row, group}));
    sums = b.loop(rounds, sums, [&](const IndexExpr &round, ValueRange now) {
      return addSteps((group * rounds + round) * kMembers + own[2], now);
    });
    for (auto [position, sum] : llvm::enumerate(sums))
      sum = operands.addGroup(before[position], sum, safeRows[position / pitch],
                              safeColumns[position % pitch], group);
    return sums;
  };
  Values zeros(rows.size() * pitch,
               b.constant(op.getType().getElementType(), 0));
  for (auto [position, total] :
       llvm::enumerate(b.loop(op.getNumGroups(), zeros, addGroup)))
    operands.finish(rows[position / pitch], columns[position % pitch], total);
}
