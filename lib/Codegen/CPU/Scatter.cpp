//===- Scatter.cpp - Scatters whose updates may meet ----------------------===//

#include "CpuEmitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace graft;

/// An index, if sums and products make it of positions and small constants.
static std::optional<IndexExpr>
findFormula(Value tensor, ArrayRef<IndexExpr> index, unsigned depth) {
  constexpr unsigned kMaxDepth = 4, kConstantBits = 12;
  Source source = findSource(tensor, index);
  auto generic = source.tensor.getDefiningOp<linalg::GenericOp>();
  if (!generic || !isPointwise(generic) || depth > kMaxDepth)
    return std::nullopt;
  Value result = generic.getBody()->getTerminator()->getOperand(0);
  if (APInt number; matchPattern(result, m_ConstantInt(&number)))
    return number.isIntN(kConstantBits) && !number.isNegative()
               ? std::optional<IndexExpr>(number.getSExtValue())
               : std::nullopt;
  if (auto cast = result.getDefiningOp<arith::IndexCastOp>())
    if (auto loop = cast.getIn().getDefiningOp<linalg::IndexOp>())
      return source.index[loop.getDim()];
  Operation *op = result.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::MulIOp>(op))
    return std::nullopt;
  Shape parts;
  for (Value operand : op->getOperands()) {
    auto argument = dyn_cast<BlockArgument>(operand);
    std::optional<IndexExpr> part =
        argument ? findFormula(generic->getOperand(argument.getArgNumber()),
                               source.index, depth + 1)
                 : std::nullopt;
    if (!part)
      return std::nullopt;
    parts.push_back(*part);
  }
  return isa<arith::AddIOp>(op) ? parts[0] + parts[1] : parts[0] * parts[1];
}

bool graft::hasDistinctLanes(ScatterOp scatter) {
  Shape index = getAnyIndex(getShape(scatter.getUpdates()));
  return !index.empty() &&
         llvm::any_of(scatter.getIndices(), [&](Value indices) {
           std::optional<IndexExpr> formula = findFormula(indices, index, 0);
           auto line =
               formula ? formula->splitLinear(index.size() - 1) : std::nullopt;
           return line && line->stride.getConstant().value_or(0) > 0 &&
                  line->base.isNonNegative();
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
  bool hasVectors = hasDistinctLanes(scatter);
  int64_t block = hasVectors && separate.back() ? schedule.getBlock() : 0;
  if (hasVectors)
    space.back() = block ? shape.back().ceilDiv(block) : 1;
  return b.forEachTask(space, [&](const Shape &task) {
    Shape index;
    std::function<void(const IndexExpr &)> enter;
    auto descend = [&] {
      size_t dim = index.size();
      if (dim == shape.size())
        b.emitResults(index);
      else if (dim + 1 < shape.size() || !hasVectors)
        separate[dim] ? enter(task[dim]) : b.forEach(shape[dim], enter);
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
