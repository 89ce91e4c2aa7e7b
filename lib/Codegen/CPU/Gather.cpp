//===- Gather.cpp - Loop kernels that resample many planes alike ----------===//
//
// Working out where each lane reads costs more than reading it. With the loop
// over planes innermost, LLVM moves that work out of it.
//
//===----------------------------------------------------------------------===//

#include "CpuEmitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace graft;

/// Marks the variables that an element's value may depend on.
static void markVariables(Value tensor, ArrayRef<IndexExpr> index,
                          BitVector &variables) {
  auto mark = [&](const IndexExpr &position) {
    for (unsigned id : llvm::seq(variables.size()))
      if (position.dependsOnVariable(id))
        variables.set(id);
  };
  forEachSource(tensor, index, [&](Value source, ArrayRef<IndexExpr> position) {
    Operation *op = source.getDefiningOp();
    if (op && isPointwise(op))
      op->walk([&](linalg::IndexOp loop) { mark(position[loop.getDim()]); });
    else if (!isa_and_present<ViewOpInterface>(op))
      llvm::for_each(position, mark);
    return true;
  });
}

std::optional<int64_t> graft::findPlanes(const Kernel &kernel) {
  Shape shape = getShape(kernel.results.front());
  if (kernel.emitter != Emitter::Loop || kernel.hasColumnReduction ||
      shape.size() < 2)
    return std::nullopt;
  BitVector variables(shape.size());
  auto visit = [&](Value tensor, ArrayRef<IndexExpr> position) {
    auto generic = tensor.getDefiningOp<linalg::GenericOp>();
    if (generic && getReadTensors(generic).size() > generic.getInputs().size())
      for (Value indices : generic.getInputs())
        if (getShape(indices) == getShape(tensor) && !findIotaDim(indices))
          markVariables(indices, position, variables);
    return true;
  };
  for (auto [number, result] : llvm::enumerate(kernel.results))
    forEachSource(
        result, kernel.getCompanionIndex(number, 0, getAnyIndex(shape)), visit);
  RowsAndColumns space(kernel);
  if (variables[space.getInnermost()])
    for (int64_t dim : llvm::reverse(space.getOrder()))
      if (!variables[dim] && kernel.ranges.getHint(shape[dim]) > 1)
        return dim;
  return std::nullopt;
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuGatherAttr schedule) {
  Shape shape = getShape(b.kernel.results.front()), space = shape;
  int64_t planes = findPlanes(b.kernel).value_or(0),
          block = schedule.getBlock();
  int64_t inner = RowsAndColumns(b.kernel).getInnermost();
  space[planes] = shape[planes].ceilDiv(block);
  space[inner] = 1;
  return b.forEachTask(space, [&](const Shape &task) {
    IndexExpr count = b.getBlockSize(task[planes], block, shape[planes]);
    b.forEachVector(shape[inner], limitWidth(schedule.getWidth(), shape[inner]),
                    [&](const IndexExpr &column) {
                      b.forEach(count, [&](const IndexExpr &plane) {
                        Shape index = task;
                        index[planes] =
                            b.bind(b.index(task[planes] * block + plane),
                                   shape[planes]);
                        index[inner] = column;
                        b.emitResults(index);
                      });
                    });
  });
}
