//===- BatchLaunches.cpp - Run small kernels in one launch ----------------===//

#include "../Fusion/MemoryUses.h"
#include "../KernelDialects.h"
#include "GpuEmitter.h"
#include "JoinedKernels.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Plan/Plan.h"

#include <map>

namespace graft {
#define GEN_PASS_DEF_BATCHLAUNCHES
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A larger launch fills the GPU alone.
static constexpr int64_t kMaxBlocks = 4096;
/// Half of the 4 KiB of parameters that every GPU allows.
static constexpr unsigned kMaxParameters = 256;
/// A sweep takes nearly all of them, with any kernels of any size.
static constexpr unsigned kMaxSweepParameters = 500;
/// How far a launch may move, which lengthens the life of its result.
static constexpr size_t kWindow = 6;
/// Each kind of kernel in a batch has a copy of its code there.
static constexpr size_t kMaxKernels = 4;
/// One block takes no longer than a launch would for this many threads, or for
/// this much work.
static constexpr int64_t kMaxChainedThreads = int64_t{4} * kChainThreads,
                         kMaxChainedWork = 1 << 16;
static constexpr size_t kMaxChainLength = 24;

using Kernels = SmallVector<gpu::GPUFuncOp>;

namespace {
struct Batch {
  bool admits(const Batch &other) const {
    if (sweep && sweep == other.sweep)
      return !isChain && threads == other.threads &&
             parameters + other.parameters <= kMaxSweepParameters;
    llvm::SmallDenseSet<Operation *> kinds(kernels.begin(), kernels.end());
    kinds.insert(other.kernels.front());
    return isOpen && other.isOpen && !isChain && threads == other.threads &&
           emitter == other.emitter && kinds.size() <= kMaxKernels &&
           parameters + other.parameters <= kMaxParameters;
  }

  bool admitsToChain(const Batch &other) const {
    return !(other.sweep && other.sweep == sweep) && smallThreads &&
           other.smallThreads &&
           (isChain || smallThreads <= kMaxChainedThreads) &&
           launches.size() < kMaxChainLength &&
           parameters + other.parameters <= kMaxParameters;
  }

  void add(const Batch &other) {
    LaunchOp launch = other.launches.front();
    launch->moveAfter(launches.back());
    for (Value target : launch.getTargets())
      if (auto fresh = target.getDefiningOp<AllocOp>();
          fresh && fresh->getBlock() == launch->getBlock() &&
          launches.front()->isBeforeInBlock(fresh))
        fresh->moveBefore(launches.front());
    launches.append(other.launches);
    kernels.append(other.kernels);
    waits.push_back(other.uses.dependsOn(sinceWait));
    if (waits.back())
      sinceWait = {};
    sinceWait.add(other.uses);
    uses.add(other.uses);
    parameters += other.parameters;
    smallThreads = smallThreads && other.smallThreads
                       ? smallThreads + other.smallThreads
                       : 0;
  }

  SmallVector<LaunchOp> launches;
  Kernels kernels;
  /// Which members need a barrier after those before, and what all have used
  /// since the last.
  SmallVector<bool> waits{false};
  MemoryUses uses, sinceWait;
  /// Kernels of one kind need about as many registers.
  Emitter emitter = Emitter::Loop;
  unsigned threads = 0, parameters = 0;
  /// The sweep of its first member, or null.
  Attribute sweep;
  /// The most threads of all its members, or zero unless each suits a chain.
  int64_t smallThreads = 0;
  bool isOpen = false, isChain = false;
};

class Batcher {
public:
  Batcher(ModuleOp module, gpu::GPUModuleOp code)
      : declarations(module), definitions(code) {}

  void run(func::FuncOp program);

  DenseSet<Operation *> used;

private:
  std::optional<Batch> describe(LaunchOp launch, const SymbolRanges &ranges);
  void finish(SmallVectorImpl<Batch> &batches);

  SymbolTable declarations, definitions;
  /// By their members, and for a chain where those wait.
  std::map<std::pair<Kernels, SmallVector<bool>>, gpu::GPUFuncOp> combined;
};
} // namespace

std::optional<Batch> Batcher::describe(LaunchOp launch,
                                       const SymbolRanges &ranges) {
  if (auto name = launch->getAttrOfType<StringAttr>(plan::kBatch)) {
    used.insert(definitions.lookup(name));
    return std::nullopt;
  }
  Operation *declaration = declarations.lookup(launch.getKernel());
  auto config =
      declaration->getAttrOfType<plan::KernelAttr>(plan::kKernelConfig);
  auto kernel = definitions.lookup<gpu::GPUFuncOp>(launch.getKernel());
  if (!config || !kernel || !kernel.getBody().hasOneBlock())
    return std::nullopt;
  Batch batch;
  batch.launches = {launch};
  batch.kernels = {kernel};
  batch.sinceWait = batch.uses = MemoryUses(launch);
  batch.sweep = launch->getAttr(plan::kSweep);
  batch.emitter =
      declaration->getAttrOfType<EmitterAttr>(attr::kKernel).getValue();
  if (batch.emitter == Emitter::Scatter)
    batch.emitter =
        declaration->getAttrOfType<schedule::GpuRowsAttr>(attr::kSchedule)
            ? Emitter::Row
            : Emitter::Loop;
  batch.threads = config.getThreads();
  batch.parameters = kernel.getNumArguments() + 1;
  batch.isOpen = ranges.getHint(config.getTasks().getValue()) <= kMaxBlocks;
  // The example would not do here, since a chain has one block at any size.
  int64_t blocks = std::max<int64_t>(
      ranges.getMaximum(config.getTasks().getValue()).value_or(kMaxBlocks), 1);
  if (batch.isOpen && blocks <= kMaxChainedThreads / batch.threads &&
      (blocks == 1 ||
       ranges.isAtMost(config.getWork().getValue(), kMaxChainedWork)) &&
      llvm::is_contained(
          {Emitter::Loop, Emitter::Row, Emitter::Scan, Emitter::Sort},
          batch.emitter) &&
      (batch.threads == kChainThreads || !hasBarrier(kernel)))
    batch.smallThreads = blocks * batch.threads;
  return batch;
}

void Batcher::finish(SmallVectorImpl<Batch> &batches) {
  for (const Batch &batch : batches) {
    if (batch.launches.size() == 1) {
      used.insert(batch.kernels.front());
      continue;
    }
    gpu::GPUFuncOp &kernel = combined[{
        batch.kernels, batch.isChain ? batch.waits : SmallVector<bool>()}];
    if (!kernel)
      definitions.insert(kernel = batch.isChain
                                      ? buildChain(batch.kernels, batch.waits)
                                      : buildBatch(batch.kernels));
    used.insert(kernel);
    batch.launches.front()->setAttr(
        plan::kBatchSize, Builder(kernel).getI64IntegerAttr(
                              static_cast<int64_t>(batch.launches.size())));
    for (LaunchOp launch : batch.launches) {
      launch->setAttr(plan::kBatch, kernel.getNameAttr());
      if (batch.isChain)
        launch->setAttr(plan::kChained,
                        Builder(kernel).getI32IntegerAttr(kChainThreads));
      if (launch != batch.launches.front())
        launch->setAttr(plan::kJoined, UnitAttr::get(launch.getContext()));
    }
  }
  batches.clear();
}

void Batcher::run(func::FuncOp program) {
  SymbolRanges ranges(program);
  FrozenValues constants(program, &declarations);
  SmallVector<Batch, 0> batches;
  SmallVector<Block *> blocks = getHostBlocks(program);
  for (Block *block : blocks) {
    for (Operation &op : llvm::make_early_inc_range(*block)) {
      auto launch = dyn_cast<LaunchOp>(op);
      std::optional<Batch> own =
          launch ? describe(launch, ranges) : std::nullopt;
      // What runs in the initializer must not keep others apart.
      if (own && constants.contains(launch.getResult(0))) {
        used.insert(own->kernels.front());
        if (!batches.empty())
          launch->moveBefore(batches.front().launches.front());
        continue;
      }
      if (!own) {
        if (!isa<SizeOp, AllocOp>(op))
          finish(batches);
        continue;
      }
      Batch *host = nullptr;
      bool chains = false;
      for (Batch &earlier :
           llvm::reverse(MutableArrayRef(batches).take_back(kWindow))) {
        bool depends = own->uses.dependsOn(earlier.uses);
        if (!depends && earlier.admits(*own))
          std::tie(host, chains) = std::pair(&earlier, false);
        else if (earlier.admitsToChain(*own))
          std::tie(host, chains) = std::pair(&earlier, true);
        if (depends)
          break;
      }
      if (!host) {
        batches.push_back(std::move(*own));
        continue;
      }
      host->add(*own);
      host->isChain = chains;
    }
  }
}

namespace {
struct BatchLaunches : graft::impl::BatchLaunchesBase<BatchLaunches> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto code = module.lookupSymbol<gpu::GPUModuleOp>(kKernelModule);
    if (!code) {
      emitError(module.getLoc(), "expected the output of graft-emit-gpu");
      return signalPassFailure();
    }
    auto programs = getEntryPoints(module);
    if (failed(programs))
      return signalPassFailure();
    Batcher batcher(module, code);
    for (func::FuncOp program : *programs)
      batcher.run(program);
    for (auto kernel :
         llvm::make_early_inc_range(code.getOps<gpu::GPUFuncOp>()))
      if (!batcher.used.contains(kernel))
        kernel.erase();
  }
};
} // namespace
