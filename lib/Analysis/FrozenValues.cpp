//===- FrozenValues.cpp - What is computed only once ----------------------===//

#include "graft/Analysis/FrozenValues.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace graft;

static bool isFixed(Operation *code) {
  if (auto config = code->getAttrOfType<plan::KernelAttr>(plan::kKernelConfig))
    return config.getSymbols().empty() && !config.getChecks();
  SmallVector<unsigned> symbols;
  collectSymbols(code, symbols);
  return symbols.empty() && !checksIndices(code);
}

FrozenValues::FrozenValues(func::FuncOp program, const SymbolTable *kernels) {
  values.insert_range(
      llvm::make_filter_range(program.getArguments(), isFrozenArgument));
  DenseSet<Value> returned;
  program.walk([&](func::ReturnOp last) {
    returned.insert_range(llvm::map_range(last.getOperands(), getMemoryOwner));
  });
  program.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || op->getNumRegions() ||
        !llvm::all_of(op->getOperands(),
                      [&](Value input) { return contains(input); }))
      return;
    Value result = op->getResult(0);
    auto launch = dyn_cast<LaunchOp>(op);
    if (launch ? kernels && launch.getTargets().empty() &&
                     !returned.contains(result) &&
                     llvm::none_of(result.getUses(), donatesMemory) &&
                     isFixed(kernels->lookup(launch.getKernel()))
               : isa_and_present<GraftDialect>(op->getDialect()) &&
                     isMemoryEffectFree(op) && isFixed(op))
      values.insert(result);
  });
}
