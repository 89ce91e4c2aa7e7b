//===- WarpProduct.cpp - A warp's product by multiply-adds ----------------===//

#include "WarpProduct.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kGroups = 8, kMembers = 4;
/// Shared memory is read this many elements at a time.
static constexpr int64_t kRun = 4;

WarpProduct::WarpProduct(GpuEmitter &b, int64_t rows, int64_t columns)
    : ownRows(rows / kGroups), ownColumns(columns / kMembers), b(b),
      group(b.bind(b.index(b.thread.floorDiv(kMembers).mod(kGroups)), kGroups)),
      member(b.bind(b.index(b.thread.mod(kMembers)), kMembers)) {}

void WarpProduct::store(const Memory &memory, const IndexExpr &offset,
                        int64_t pitch, ValueRange sums) const {
  int64_t run = 1;
  while (run < kRun && getColumn(run) - getColumn(0) == run)
    run *= 2;
  for (int64_t row : llvm::seq(ownRows)) {
    for (int64_t column = 0; column < ownColumns; column += run) {
      ValueRange part = sums.slice(row * ownColumns + column, run);
      b.store(memory,
              offset + getRow(row) * pitch + getColumn(column) + b.getLane(run),
              run == 1 ? part[0]
                       : vector::FromElementsOp::create(
                             b, VectorType::get(run, part[0].getType()), part));
    }
  }
}

namespace {
/// Neighbouring threads own neighbouring lines, or runs of them if lines are
/// innermost, so that their reads meet in no bank.
class PlainProduct : public WarpProduct {
public:
  PlainProduct(GpuEmitter &b, const TileShape &left, const TileShape &right,
               int64_t rows, int64_t columns)
      : WarpProduct(b, rows, columns),
        rowRun(left.hasStepsInnermost ? 1 : kRun),
        columnRun(right.hasStepsInnermost ? 1 : kRun) {}

  IndexExpr getRow(int64_t own) const override {
    return (group + own / rowRun * kGroups) * rowRun + own % rowRun;
  }
  IndexExpr getColumn(int64_t own) const override {
    return (member + own / columnRun * kMembers) * columnRun + own % columnRun;
  }
  void multiply(const TilePart &left, const TilePart &right, int64_t steps,
                Values &sums) const override;
  void multiplyHeld(ValueRange left, const TilePart &right,
                    Values &sums) const override;

private:
  Values loadRun(const TilePart &part, const IndexExpr &line,
                 const IndexExpr &step) const;
  /// The factors of this thread's lines, for each of a run of steps.
  SmallVector<Values> load(const TilePart &part, bool isLeft,
                           const IndexExpr &step) const;
  void addOuterProduct(ValueRange left, ValueRange right, Values &sums) const;

  int64_t rowRun, columnRun;
};
} // namespace

Values PlainProduct::loadRun(const TilePart &part, const IndexExpr &line,
                             const IndexExpr &step) const {
  Value run =
      b.load(part.tile.memory, part.getOffset(line, step) + b.getLane(kRun));
  return llvm::map_to_vector(llvm::seq(kRun), [&](int64_t lane) -> Value {
    return vector::ExtractOp::create(b, run, lane);
  });
}

SmallVector<Values> PlainProduct::load(const TilePart &part, bool isLeft,
                                       const IndexExpr &step) const {
  SmallVector<Values> factors(kRun);
  for (int64_t own : llvm::seq(isLeft ? ownRows : ownColumns)) {
    IndexExpr line = isLeft ? getRow(own) : getColumn(own);
    if (part.tile.shape.hasStepsInnermost)
      for (auto [list, factor] : llvm::zip(factors, loadRun(part, line, step)))
        list.push_back(factor);
    else if (own % kRun == 0)
      for (int64_t later : llvm::seq(kRun))
        factors[later].append(loadRun(part, line, step + later));
  }
  return factors;
}

void PlainProduct::addOuterProduct(ValueRange left, ValueRange right,
                                   Values &sums) const {
  for (auto [position, sum] : llvm::enumerate(sums))
    sum = LLVM::FMAOp::create(b, left[position / right.size()],
                              right[position % right.size()], sum);
}

void PlainProduct::multiply(const TilePart &left, const TilePart &right,
                            int64_t steps, Values &sums) const {
  int64_t unrolled = std::min(steps, 4 * kRun);
  sums = b.loop(
      steps / unrolled, sums, [&](const IndexExpr &round, ValueRange before) {
        Values running = before;
        for (int64_t first = 0; first < unrolled; first += kRun) {
          IndexExpr step = round * unrolled + first;
          SmallVector<Values> rows = load(left, true, step);
          for (auto [row, column] : llvm::zip(rows, load(right, false, step)))
            addOuterProduct(row, column, running);
        }
        return running;
      });
}

/// Each member of a group takes the factors of the others in turn.
void PlainProduct::multiplyHeld(ValueRange left, const TilePart &right,
                                Values &sums) const {
  int64_t held = static_cast<int64_t>(left.size()) / ownRows;
  for (int64_t bits : llvm::seq(kMembers)) {
    IndexExpr holder = b.bind(
        b.apply<arith::XOrIOp>({b.index(member), b.index(bits)}), kMembers);
    for (int64_t own : llvm::seq(held)) {
      Values rows, columns;
      for (int64_t row : llvm::seq(ownRows)) {
        Value factor = left[row * held + own];
        rows.push_back(bits ? b.exchange(factor, bits) : factor);
      }
      for (int64_t column = 0; column < ownColumns; column += kRun)
        columns.append(
            loadRun(right, getColumn(column), holder + own * kMembers));
      addOuterProduct(rows, columns, sums);
    }
  }
}

std::unique_ptr<WarpProduct>
WarpProduct::create(GpuEmitter &b, const Arithmetic &arithmetic,
                    const TileShape &left, const TileShape &right, int64_t rows,
                    int64_t columns) {
  if (arithmetic.usesTensorCores)
    return createTensorCoreProduct(b, arithmetic.element, rows, columns);
  return std::make_unique<PlainProduct>(b, left, right, rows, columns);
}
