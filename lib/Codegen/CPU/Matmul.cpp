//===- Matmul.cpp - Register-blocked matrix products on the CPU -----------===//

#include "TiledProduct.h"
#include "graft/Codegen/Fusion/Sources.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

/// A tile of one or two rows is bound by memory, which on most processors
/// serves several streams faster than one. They also give it enough independent
/// sums.
static constexpr int64_t kStreamedRows = 4;

namespace {
class MatmulEmitter : public TiledProduct {
public:
  MatmulEmitter(CpuEmitter &b, schedule::CpuMatmulAttr schedule)
      : TiledProduct(b, schedule), run(findRun(lhs, panel.hasPairs ? 2 : 1)),
        leftPairs(panel.hasPairs && hasLeftPairs()) {}

private:
  bool hasLeftPairs();
  Values addStep(const Shape &tileRows, const IndexExpr &step, ValueRange sums);
  Values addPair(const Shape &tileRows, const IndexExpr &pair, ValueRange sums);
  void multiplyTile(const Shape &tileRows,
                    const IndexExpr &tileInBlock) override;

  /// The depth is covered in runs, along which `lhs` has a fixed stride.
  IndexExpr run;
  bool leftPairs;
};
} // namespace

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

void MatmulEmitter::multiplyTile(const Shape &tileRows,
                                 const IndexExpr &tileInBlock) {
  int64_t unit = panel.hasPairs ? 2 : 1;
  auto height = static_cast<int64_t>(tileRows.size());
  IndexExpr steps = run.floorDiv(unit);
  // Floats that are read as they lie come faster from the cache in two streams,
  // and no slower from memory.
  bool isPlain = panel.rowBytes == panel.width * getElementBytes(element);
  int64_t fewer = isPlain ? std::min(panel.vectors, 2U) : panel.vectors;
  int64_t streams =
      findDivisor(steps, kStreamedRows / height / (isStreamed() ? fewer : 1));
  IndexExpr stream = steps.floorDiv(streams);
  int64_t unroll =
      findDivisor(stream, streams > 1 ? mostUnrolled / 2 : mostUnrolled / unit);
  IndexExpr groups = stream.floorDiv(unroll);
  IndexExpr runs = run == panel.depth ? 1 : panel.depth.floorDiv(run);
  size_t count = tileRows.size() * panel.vectors;

  auto addGroup = [&](const IndexExpr &outer, const IndexExpr &group,
                      ValueRange running) {
    Values next;
    for (int64_t part : llvm::seq(streams)) {
      IndexExpr number = (outer * streams + part) * groups + group;
      prefetch(panel, tileInBlock, number, runs * streams * groups,
               panel.rowBytes * unit * unroll);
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
  if (b.kernel.ranges.isAtMost(stream, kMaxUnblockedDepth))
    return give(tileRows, sumGroups(0, groups));
  store(Values(count, b.constant(element, 0, panel.lanes)), /*adds=*/false);
  int64_t size = kDepthBlock / unroll;
  b.forEach(groups.ceilDiv(size), [&](const IndexExpr &block) {
    store(sumGroups(block * size, IndexExpr::min((block + 1) * size, groups)),
          /*adds=*/true);
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuMatmulAttr schedule) {
  if (isa<IntegerMatmulOp>(b.kernel.dominant))
    return emitIntegerMatmul(b, schedule);
  return MatmulEmitter(b, schedule).emit();
}
