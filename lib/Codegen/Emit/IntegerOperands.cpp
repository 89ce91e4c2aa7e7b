//===- IntegerOperands.cpp - Reads an integer matmul ----------------------===//

#include "graft/Codegen/Emit/IntegerOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace graft;

static constexpr int64_t kQuad = 4;

IntegerOperands::IntegerOperands(ElementEmitter &b)
    : op(cast<IntegerMatmulOp>(b.kernel.dominant)),
      wordQuads(op.getWordDepth() / kQuad),
      groupWords(op.getGroupDepth() / op.getWordDepth()), b(b) {}

Value IntegerOperands::readQuad(const IndexExpr &row, const IndexExpr &quad) {
  Value bytes = b.read(op.getLhs(), {row, quad * kQuad + b.getLane(kQuad)});
  return LLVM::BitcastOp::create(b, b.getI32Type(), b.splat(bytes, kQuad));
}

Value IntegerOperands::unpack(Value word, int64_t quad) {
  if (wordQuads == 1)
    return word;
  if (quad)
    word = b.apply<arith::ShRUIOp>({word, b.constant(b.getI32Type(), 4)});
  return b.apply<arith::AndIOp>({word, b.constant(b.getI32Type(), 0x0f0f0f0f)});
}

Value IntegerOperands::addGroup(Value total, Value sum, const IndexExpr &row,
                                const IndexExpr &group, Value columnScale) {
  SmallVector<Value> scales;
  if (op.getRowScales())
    scales.push_back(b.read(op.getRowScales(), {row, group}));
  if (columnScale)
    scales.push_back(columnScale);
  if (scales.empty())
    return b.apply<arith::AddIOp>({total, sum});
  Value scale =
      scales.size() == 1 ? scales.front() : b.apply<arith::MulFOp>(scales);
  return b.apply<LLVM::FMAOp>(
      {b.convert<arith::SIToFPOp>(sum, b.getF32Type()), scale, total});
}
