//===- CpuEmitter.cpp - What the emitters of CPU kernels share ------------===//

#include "CpuEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

CpuEmitter::CpuEmitter(const Kernel &kernel, const Processor &processor,
                       ModuleOp module)
    : ElementEmitter(kernel, IntegerType::get(module.getContext(), 64),
                     /*isGpu=*/false),
      processor(processor) {
  Type pointer = LLVM::LLVMPointerType::get(getContext()), i64 = getI64Type();
  setInsertionPointToEnd(module.getBody());
  entry = func::FuncOp::create(*this, kernel.function.getName(),
                               getFunctionType({pointer, i64, i64}, {}))
              .addEntryBlock();
  setInsertionPointToStart(entry);
  setInsertionPoint(func::ReturnOp::create(*this));
  Values parameters;
  Memory table{entry->getArgument(0), i64};
  for (unsigned slot :
       llvm::seq<unsigned>(kernel.getNumPointers() + kernel.symbols.size()))
    parameters.push_back(LLVM::LoadOp::create(
        *this, slot < kernel.getNumPointers() ? pointer : i64,
        getAddress(table, slot)));
  setParameters(parameters);
}

IndexExpr CpuEmitter::forEachTask(ArrayRef<IndexExpr> space,
                                  function_ref<void(Shape)> body) {
  IndexExpr tasks = IndexExpr::product(space);
  if (tasks == 0)
    return tasks;
  IndexExpr begin = bind(entry->getArgument(1), tasks + 1);
  IndexExpr end = bind(entry->getArgument(2), tasks + 1);
  loop(begin, end, tasks, {}, [&](const IndexExpr &task, ValueRange) {
    // Variables of their own keep these divisions out of every later index.
    Shape point = delinearize(task, space);
    for (auto [position, extent] : llvm::zip(point, space))
      position = bind(index(position), extent);
    body(point);
    return Values();
  });
  return tasks;
}

Values CpuEmitter::loopVectors(const IndexExpr &extent, unsigned width,
                               ValueRange inits, LoopBody body) {
  IndexExpr lane = getLane(width), whole = extent.floorDiv(width);
  Values results =
      loop(whole, inits, [&](const IndexExpr &vector, ValueRange running) {
        return body(vector * width + lane, running);
      });
  if (extent.isMultipleOf(width))
    return results;
  return when(isBelow(whole * width, extent), results, [&] {
    // A variable hides that some lanes lie past the end, which are masked.
    IndexExpr first =
        extent.getConstant()
            ? whole * width
            : bind(index(whole), extent.ceilDiv(width) + 1) * width;
    llvm::SaveAndRestore restore(mask,
                                 splat(isBelow(first + lane, extent), width));
    return body(first + lane, results);
  });
}

void CpuEmitter::forEachVector(const IndexExpr &extent, unsigned width,
                               function_ref<void(const IndexExpr &)> body) {
  loopVectors(extent, width, {}, [&](const IndexExpr &position, ValueRange) {
    body(position);
    return Values();
  });
}

IndexExpr CpuEmitter::getBlockSize(const IndexExpr &block, int64_t size,
                                   const IndexExpr &extent) {
  if (extent.isMultipleOf(size))
    return size;
  if (extent.getConstant().value_or(size) < size)
    return extent;
  return bind(index(IndexExpr::min(extent - block * size, size)), size + 1);
}

Memory CpuEmitter::allocate(Type element, int64_t count) {
  constexpr unsigned kCacheLine = 64;
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  return {LLVM::AllocaOp::create(*this,
                                 LLVM::LLVMPointerType::get(getContext()),
                                 element, index(count), kCacheLine),
          element};
}

Values CpuEmitter::multiply(const Tile &tile, const IndexExpr &depth,
                            ValueRange accumulators) {
  unsigned width = getLaneCount(accumulators.front());
  auto addStep = [&](const IndexExpr &step, ValueRange running) {
    Values right, sums;
    for (unsigned vector : llvm::seq(tile.vectors))
      right.push_back(splat(tile.right(vector, step), width));
    for (unsigned row : llvm::seq(tile.rows)) {
      Value left = splat(tile.left(row, step), width);
      for (Value factor : right)
        sums.push_back(
            vector::FMAOp::create(*this, left, factor, running[sums.size()]));
    }
    return sums;
  };
  if (!tile.prefetch || !depth.isMultipleOf(kUnroll))
    return loop(depth, accumulators, addStep);
  return loop(depth.floorDiv(kUnroll), accumulators,
              [&](const IndexExpr &group, ValueRange running) {
                tile.prefetch(group * kUnroll);
                Values sums = running;
                for (int64_t step : llvm::seq(kUnroll))
                  sums = addStep(group * kUnroll + step, sums);
                return sums;
              });
}
