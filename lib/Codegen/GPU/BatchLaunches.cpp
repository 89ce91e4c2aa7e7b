//===- BatchLaunches.cpp - Run independent kernels in one launch ----------===//

#include "../KernelDialects.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

#include <map>

namespace graft {
#define GEN_PASS_DEF_BATCHLAUNCHES
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A larger launch fills the GPU alone.
static constexpr int64_t kMaxBlocks = 2048;
/// Half of the 4 KiB of parameters that every GPU allows.
static constexpr unsigned kMaxParameters = 256;
/// How far a launch may move, which lengthens the life of its result.
static constexpr size_t kWindow = 6;
/// Each kind of kernel in a batch has a copy of its code there.
static constexpr size_t kMaxKernels = 4;

using Kernels = SmallVector<gpu::GPUFuncOp>;

/// A kernel that takes, for each member, its parameters and its blocks.
static gpu::GPUFuncOp combine(const Kernels &members) {
  gpu::GPUFuncOp first = members.front();
  ImplicitLocOpBuilder b(first.getLoc(), first);
  SmallVector<Type> types;
  for (gpu::GPUFuncOp member : members) {
    llvm::append_range(types, member.getArgumentTypes());
    types.push_back(b.getI64Type());
  }
  auto batch = gpu::GPUFuncOp::create(b, ("batch_" + first.getName()).str(),
                                      b.getFunctionType(types, {}));
  batch->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  batch.setKnownBlockSizeAttr(first.getKnownBlockSizeAttr());
  b.setInsertionPointToStart(&batch.front());

  // For each kernel: whether this block is its, the block's number there, and
  // the parameters.
  llvm::MapVector<gpu::GPUFuncOp, SmallVector<Value>> choices;
  Value block = arith::IndexCastOp::create(
      b, b.getI32Type(), gpu::BlockIdOp::create(b, gpu::Dimension::x));
  ValueRange rest = batch.getArguments();
  for (gpu::GPUFuncOp member : members) {
    unsigned count = member.getNumArguments();
    Value blocks = arith::TruncIOp::create(b, b.getI32Type(), rest[count]);
    Value isOwn =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ult, block, blocks);
    SmallVector<Value> own{isOwn, block};
    llvm::append_range(own, rest.take_front(count));
    auto [known, isNew] = choices.insert({member, own});
    if (!isNew)
      for (auto [chosen, value] : llvm::zip(known->second, own))
        chosen = arith::SelectOp::create(b, isOwn, value, chosen);
    block = arith::SubIOp::create(b, block, blocks);
    rest = rest.drop_front(count + 1);
  }

  for (auto &[member, choice] : choices) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(scf::IfOp::create(b, choice[0]).thenBlock());
    IRMapping mapping;
    mapping.map(member.getArguments(), ArrayRef(choice).drop_front(2));
    for (Operation &op : member.front().without_terminator()) {
      if (isa<gpu::BlockIdOp>(op))
        mapping.map(op.getResult(0), arith::IndexCastUIOp::create(
                                         b, b.getIndexType(), choice[1]));
      else
        b.clone(op, mapping);
    }
  }
  gpu::ReturnOp::create(b);
  return batch;
}

namespace {
struct Batch {
  bool dependsOn(const Batch &other) const {
    auto meets = [](const DenseSet<Value> &few, const DenseSet<Value> &many) {
      return llvm::any_of(few, [&](Value each) { return many.contains(each); });
    };
    return meets(reads, other.writes) || meets(writes, other.writes) ||
           meets(writes, other.reads);
  }

  bool admits(const Batch &other) const {
    llvm::SmallDenseSet<Operation *> kinds(kernels.begin(), kernels.end());
    kinds.insert(other.kernels.front());
    return isOpen && other.isOpen && threads == other.threads &&
           emitter == other.emitter && kinds.size() <= kMaxKernels &&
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
    reads.insert_range(other.reads);
    writes.insert_range(other.writes);
    parameters += other.parameters;
  }

  SmallVector<LaunchOp> launches;
  Kernels kernels;
  /// The owners of the memory that it uses.
  DenseSet<Value> reads, writes;
  /// Kernels of one kind need about as many registers.
  Emitter emitter = Emitter::Loop;
  unsigned threads = 0, parameters = 0;
  bool isOpen = false;
};

class Batcher {
public:
  Batcher(ModuleOp module, gpu::GPUModuleOp code)
      : declarations(module), definitions(code) {}

  void run(func::FuncOp program);

  DenseSet<Operation *> used;

private:
  std::optional<Batch> describe(LaunchOp launch, const SymbolRanges &ranges,
                                const FrozenValues &constants);
  void finish(SmallVectorImpl<Batch> &batches);

  SymbolTable declarations, definitions;
  std::map<Kernels, gpu::GPUFuncOp> combined;
};
} // namespace

std::optional<Batch> Batcher::describe(LaunchOp launch,
                                       const SymbolRanges &ranges,
                                       const FrozenValues &constants) {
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
  for (Value input : launch.getInputs())
    batch.reads.insert(getMemoryOwner(input));
  batch.writes.insert_range(
      llvm::map_range(launch.getOutputs(), getMemoryOwner));
  batch.emitter =
      declaration->getAttrOfType<EmitterAttr>(attr::kKernel).getValue();
  if (batch.emitter == Emitter::Scatter)
    batch.emitter = Emitter::Loop;
  batch.threads = config.getThreads();
  batch.parameters = kernel.getNumArguments() + 1;
  batch.isOpen = !constants.contains(launch.getResult(0)) &&
                 ranges.getHint(config.getTasks().getValue()) <= kMaxBlocks;
  return batch;
}

void Batcher::finish(SmallVectorImpl<Batch> &batches) {
  for (const Batch &batch : batches) {
    if (batch.launches.size() == 1) {
      used.insert(batch.kernels.front());
      continue;
    }
    gpu::GPUFuncOp &kernel = combined[batch.kernels];
    if (!kernel)
      definitions.insert(kernel = combine(batch.kernels));
    used.insert(kernel);
    batch.launches.front()->setAttr(
        plan::kBatchSize, Builder(kernel).getI64IntegerAttr(
                              static_cast<int64_t>(batch.launches.size())));
    for (LaunchOp launch : batch.launches) {
      launch->setAttr(plan::kBatch, kernel.getNameAttr());
      if (launch != batch.launches.front())
        launch->setAttr(plan::kJoined, UnitAttr::get(launch.getContext()));
    }
  }
  batches.clear();
}

void Batcher::run(func::FuncOp program) {
  SymbolRanges ranges(program);
  FrozenValues constants(program, &declarations);
  SmallVector<Batch> batches;
  SmallVector<Block *> blocks = getHostBlocks(program);
  for (Block *block : blocks) {
    for (Operation &op : llvm::make_early_inc_range(*block)) {
      auto launch = dyn_cast<LaunchOp>(op);
      std::optional<Batch> own =
          launch ? describe(launch, ranges, constants) : std::nullopt;
      if (!own) {
        if (!isa<SizeOp, AllocOp>(op))
          finish(batches);
        continue;
      }
      Batch *host = nullptr;
      for (Batch &earlier :
           llvm::reverse(MutableArrayRef(batches).take_back(kWindow))) {
        if (own->dependsOn(earlier))
          break;
        if (earlier.admits(*own))
          host = &earlier;
      }
      if (host)
        host->add(*own);
      else
        batches.push_back(std::move(*own));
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
