//===- FormSweeps.cpp - One launch for the same step of many tensors ------===//

#include "MemoryUses.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Plan/Plan.h"

namespace graft {
#define GEN_PASS_DEF_FORMSWEEPS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct Sweep {
  SmallVector<LaunchOp> members;
  MemoryUses uses;
};
} // namespace

/// Whether running it early costs little memory: each result is small, or takes
/// the place of an input.
static bool needsLittleScratch(LaunchOp launch, const SymbolRanges &ranges) {
  constexpr int64_t kSmall = 4096;
  return llvm::all_of(launch.getOutputs(), [&](Value result) {
    return isa<BlockArgument>(getMemoryOwner(result)) ||
           ranges.getHint(IndexExpr::product(getShape(result))) <= kSmall;
  });
}

/// Only the launches ahead of any other step can move to the front.
static SmallVector<Sweep> findSweeps(func::FuncOp program,
                                     const FrozenValues &frozen,
                                     SymbolTable &symbols) {
  SymbolRanges ranges(program);
  SmallVector<Sweep> sweeps;
  MemoryUses staying;
  for (Operation &op : program.front()) {
    if (isa<SizeOp, ObjectOp, AllocOp>(op))
      continue;
    auto launch = dyn_cast<LaunchOp>(op);
    if (!launch || launch->hasAttr(plan::kSweep))
      break;
    if (frozen.contains(launch.getResult(0)))
      continue;
    auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
    Emitter emitter =
        kernel->getAttrOfType<EmitterAttr>(attr::kKernel).getValue();
    MemoryUses own(launch);
    if ((emitter != Emitter::Loop && emitter != Emitter::Row) ||
        kernel.isExternal() || checksIndices(kernel) ||
        !needsLittleScratch(launch, ranges) || own.dependsOn(staying)) {
      staying.add(own);
      continue;
    }
    size_t number = sweeps.size();
    while (number && !own.dependsOn(sweeps[number - 1].uses))
      --number;
    sweeps.resize(std::max(sweeps.size(), number + 1));
    sweeps[number].members.push_back(launch);
    sweeps[number].uses.add(own);
  }
  return sweeps;
}

static void moveToFront(func::FuncOp program, const FrozenValues &frozen,
                        ArrayRef<Sweep> sweeps) {
  Operation *rest = &program.front().front();
  auto hoist = [&](Operation *op) {
    if (op == rest)
      rest = rest->getNextNode();
    else
      op->moveBefore(rest);
  };
  // These run in the initializer, and the members may read them.
  for (LaunchOp launch : llvm::to_vector(program.getOps<LaunchOp>()))
    if (frozen.contains(launch.getResult(0)))
      hoist(launch);
  for (AllocOp fresh : llvm::to_vector(program.getOps<AllocOp>()))
    if (llvm::any_of(sweeps, [&](const Sweep &each) {
          return each.uses.writes.contains(fresh);
        }))
      hoist(fresh);
  Builder b(program);
  bool joins = !isForGpu(program);
  for (auto [number, sweep] : llvm::enumerate(sweeps)) {
    for (LaunchOp launch : sweep.members) {
      hoist(launch);
      launch->setAttr(plan::kSweep,
                      b.getI64IntegerAttr(static_cast<int64_t>(number)));
      if (joins && launch != sweep.members.front())
        launch->setAttr(plan::kJoined, b.getUnitAttr());
    }
    if (joins)
      sweep.members.front()->setAttr(
          plan::kBatchSize,
          b.getI64IntegerAttr(static_cast<int64_t>(sweep.members.size())));
  }
}

namespace {
struct FormSweeps : graft::impl::FormSweepsBase<FormSweeps> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (getStage(module) < Stage::Placed) {
      emitError(module.getLoc(),
                "expected the output of graft-assign-destinations");
      return signalPassFailure();
    }
    SymbolTable symbols(module);
    for (func::FuncOp program : getPrograms(module)) {
      FrozenValues frozen(program, &symbols);
      SmallVector<Sweep> sweeps = findSweeps(program, frozen, symbols);
      if (llvm::any_of(sweeps, [&](const Sweep &each) {
            return each.members.size() >= least;
          }))
        moveToFront(program, frozen, sweeps);
    }
  }
};
} // namespace
