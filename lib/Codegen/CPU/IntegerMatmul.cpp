//===- IntegerMatmul.cpp - Products of bytes on the CPU -------------------===//
//
// Each lane holds a column's word. Four bytes of a row are broadcast, and one
// instruction adds their products to each lane's i32. A tile has a second set
// of sums, to which each group's are added once they are scaled.
//
//===----------------------------------------------------------------------===//

#include "TiledProduct.h"
#include "graft/Codegen/Emit/IntegerOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class IntegerMatmul : public TiledProduct {
public:
  IntegerMatmul(CpuEmitter &b, schedule::CpuMatmulAttr schedule)
      : TiledProduct(b, schedule), operands(b), op(operands.op) {
    if (op.getColumnScales())
      scales.emplace(b, op.getColumnScales(), schedule);
  }

private:
  Value reinterpret(Value words, unsigned bits);
  Value addPairs(Value left, Value right);
  Value addDots(Value sum, Value weights, Value inputs);
  Values addWord(const Shape &tileRows, const IndexExpr &word, ValueRange sums);
  Values sumGroup(const Shape &tileRows, const IndexExpr &tileInBlock,
                  const IndexExpr &group);
  void multiplyTile(const Shape &tileRows,
                    const IndexExpr &tileInBlock) override;

  IntegerOperands operands;
  IntegerMatmulOp op;
  std::optional<Panel> scales;
};
} // namespace

/// A vector of words, as one of integers with fewer bits.
Value IntegerMatmul::reinterpret(Value words, unsigned bits) {
  return vector::BitCastOp::create(
      b, VectorType::get(panel.lanes * 32 / bits, b.getIntegerType(bits)),
      words);
}

/// Multiplies two vectors of i16, and adds each pair of products as i32. On x86
/// LLVM makes that one instruction.
Value IntegerMatmul::addPairs(Value left, Value right) {
  Value products = b.apply<arith::MulIOp>(
      {b.resize(left, b.getI32Type()), b.resize(right, b.getI32Type())});
  auto take = [&](int64_t first) -> Value {
    auto picks =
        llvm::map_to_vector(llvm::seq<int64_t>(panel.lanes),
                            [&](int64_t lane) { return 2 * lane + first; });
    return vector::ShuffleOp::create(b, products, products, picks);
  };
  return b.apply<arith::AddIOp>({take(0), take(1)});
}

/// Adds the four products of unsigned and signed bytes in each lane.
Value IntegerMatmul::addDots(Value sum, Value weights, Value inputs) {
  if (std::optional<std::string> name = b.processor.getByteProduct(panel.lanes))
    return LLVM::CallIntrinsicOp::create(
               b, sum.getType(), b.getStringAttr(*name),
               ValueRange{sum, reinterpret(weights, 8), reinterpret(inputs, 8)})
        .getResult(0);
  Value left = reinterpret(inputs, 16), right = reinterpret(weights, 16);
  Value eight = b.constant(b.getI16Type(), 8);
  Value low = addPairs(
      b.apply<arith::ShRSIOp>({b.apply<arith::ShLIOp>({left, eight}), eight}),
      b.apply<arith::AndIOp>({right, b.constant(b.getI16Type(), 0xff)}));
  Value high = addPairs(b.apply<arith::ShRSIOp>({left, eight}),
                        b.apply<arith::ShRUIOp>({right, eight}));
  return b.apply<arith::AddIOp>({sum, b.apply<arith::AddIOp>({low, high})});
}

Values IntegerMatmul::addWord(const Shape &tileRows, const IndexExpr &word,
                              ValueRange sums) {
  Values words = panel.read(word), next = sums;
  for (int64_t quad : llvm::seq(operands.wordQuads)) {
    Value *sum = next.begin();
    for (const IndexExpr &row : tileRows) {
      Value inputs =
          b.splat(operands.readQuad(row, word * operands.wordQuads + quad),
                  panel.lanes);
      for (Value each : words) {
        *sum = addDots(*sum, b.splat(operands.unpack(each, quad), panel.lanes),
                       inputs);
        ++sum;
      }
    }
  }
  return next;
}

Values IntegerMatmul::sumGroup(const Shape &tileRows,
                               const IndexExpr &tileInBlock,
                               const IndexExpr &group) {
  int64_t unroll = findDivisor(operands.groupWords, mostUnrolled);
  int64_t rounds = operands.groupWords / unroll;
  Values sums;
  for (const IndexExpr &row : tileRows)
    sums.append(panel.vectors,
                b.splat(b.read(op.getOffsets(), {row, group}), panel.lanes));
  return b.loop(rounds, sums, [&](const IndexExpr &round, ValueRange running) {
    IndexExpr number = group * rounds + round;
    prefetch(panel, tileInBlock, number, op.getNumGroups() * rounds,
             panel.rowBytes * unroll);
    Values next = running;
    for (int64_t step : llvm::seq(unroll))
      next = addWord(tileRows, number * unroll + step, next);
    return next;
  });
}

void IntegerMatmul::multiplyTile(const Shape &tileRows,
                                 const IndexExpr &tileInBlock) {
  auto addGroup = [&](const IndexExpr &group, ValueRange before) {
    Values sums = sumGroup(tileRows, tileInBlock, group);
    Values factors(panel.vectors);
    if (scales) {
      prefetch(*scales, tileInBlock, group, op.getNumGroups(),
               scales->rowBytes);
      factors = scales->read(group);
    }
    for (auto [position, sum] : llvm::enumerate(sums))
      sum = operands.addGroup(before[position], sum,
                              tileRows[position / panel.vectors], group,
                              factors[position % panel.vectors]);
    return sums;
  };
  if (scales)
    scales->select({}, panel.first.floorDiv(panel.width));
  Values zeros(tileRows.size() * panel.vectors,
               b.constant(element, 0, panel.lanes));
  give(tileRows, b.loop(op.getNumGroups(), zeros, addGroup));
}

IndexExpr graft::emitIntegerMatmul(CpuEmitter &b,
                                   schedule::CpuMatmulAttr schedule) {
  return IntegerMatmul(b, schedule).emit();
}
