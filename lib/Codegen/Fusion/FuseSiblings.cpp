//===- FuseSiblings.cpp - Make kernels that share data one ----------------===//

#include "KernelPair.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"

#include "mlir/IR/Remarks.h"

namespace graft {
#define GEN_PASS_DEF_FUSESIBLINGS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
class SiblingFuser {
public:
  SiblingFuser(func::FuncOp program, SymbolTable &symbols)
      : program(program), symbols(symbols), frozen(program, &symbols) {}

  LogicalResult run();

  unsigned merged = 0;

private:
  const Kernel &getKernel(LaunchOp launch) const { return *kernels.at(launch); }
  SmallVector<LaunchOp> findPartners(LaunchOp launch) const;
  SmallVector<Value> getOverwritten(LaunchOp launch) const;
  bool readsPointwise(LaunchOp launch, ValueRange inputs) const;
  bool keepsWritesInPlace(LaunchOp first, LaunchOp second) const;
  Operation *findPlace(LaunchOp first, LaunchOp second) const;
  LaunchOp merge(LaunchOp first, LaunchOp second, Operation *place,
                 bool movesRows = false);
  LaunchOp mergeWithEarlier(LaunchOp launch);
  bool canRepeatAt(LaunchOp launch, LaunchOp later) const;
  void moveRowsToReaders(LaunchOp launch);

  func::FuncOp program;
  SymbolTable &symbols;
  FrozenValues frozen;
  DenseMap<Operation *, std::unique_ptr<Kernel>> kernels;
};
} // namespace

/// The nearest earlier launches that give or read one of its inputs.
SmallVector<LaunchOp> SiblingFuser::findPartners(LaunchOp launch) const {
  constexpr size_t kMaxPartners = 12;
  SetVector<LaunchOp> found;
  auto add = [&](Operation *op) {
    auto other = dyn_cast_if_present<LaunchOp>(op);
    if (other && other->getBlock() == launch->getBlock() &&
        other->isBeforeInBlock(launch) && !frozen.contains(other.getResult(0)))
      found.insert(other);
  };
  for (Value input : launch.getInputs()) {
    add(input.getDefiningOp());
    // All the kernels of an optimizer read its learning rate.
    if (IndexExpr::product(getShape(input)) != 1 ||
        IndexExpr::product(getShape(launch.getResult(0))) == 1)
      llvm::for_each(input.getUsers(), add);
  }
  SmallVector<LaunchOp> partners(found.takeVector());
  llvm::sort(partners, [](LaunchOp lhs, LaunchOp rhs) {
    return rhs->isBeforeInBlock(lhs);
  });
  partners.truncate(std::min(partners.size(), kMaxPartners));
  return partners;
}

/// The tensors whose memory `graft-assign-destinations` would give it.
SmallVector<Value> SiblingFuser::getOverwritten(LaunchOp launch) const {
  SmallVector<Value> tensors;
  if (getKernel(launch).emitter == Emitter::Scatter)
    llvm::append_range(tensors, launch.getInputs().take_front());
  for (OpOperand &use : launch->getUses()) {
    Block *block = use.getOwner()->getBlock();
    unsigned position = use.getOperandNumber();
    Operation *parent = block->getParentOp();
    if (isa<func::ReturnOp>(use.getOwner())) {
      if (std::optional<unsigned> written =
              getWrittenArgument(program, position))
        tensors.push_back(block->getArgument(*written));
    } else if (isa<YieldOp>(use.getOwner()) && isLoop(parent) &&
               block->getParent() == &parent->getRegions().back()) {
      tensors.push_back(block->getArgument(position));
    }
  }
  return tensors;
}

static bool readsAny(Operation *launch, ValueRange tensors) {
  return llvm::any_of(launch->getOperands(), [&](Value input) {
    return llvm::is_contained(tensors, input);
  });
}

bool SiblingFuser::readsPointwise(LaunchOp launch, ValueRange inputs) const {
  for (auto [input, argument] :
       llvm::zip(launch.getInputs(), getKernel(launch).function.getArguments()))
    if (llvm::is_contained(inputs, input) && !isReadPointwise(argument))
      return false;
  return true;
}

bool SiblingFuser::keepsWritesInPlace(LaunchOp first, LaunchOp second) const {
  SmallVector<Value> overwritten = getOverwritten(second);
  if (!readsPointwise(first, overwritten))
    return false;
  overwritten.append(getOverwritten(first));
  return !readsAny(first, overwritten) ||
         readsPointwise(second, first.getOutputs());
}

/// Where both can run: at the second, or else at the first. Neither passes an
/// effect, nor a launch in a way that would cost a copy.
Operation *SiblingFuser::findPlace(LaunchOp first, LaunchOp second) const {
  SmallVector<Value> overwritten = getOverwritten(second);
  bool sinks = true, rises = true;
  for (Operation *op = first->getNextNode(); op != second && (sinks || rises);
       op = op->getNextNode()) {
    if (isa<SizeOp, ObjectOp>(op))
      continue;
    auto between = dyn_cast<LaunchOp>(op);
    if (!between)
      return nullptr;
    sinks &= !readsAny(op, first.getOutputs()) &&
             !readsAny(first, getOverwritten(between));
    rises &=
        !readsAny(second, between.getOutputs()) && !readsAny(op, overwritten);
  }
  return sinks ? second : rises ? first : nullptr;
}

LaunchOp SiblingFuser::merge(LaunchOp first, LaunchOp second, Operation *place,
                             bool movesRows) {
  LaunchOp both =
      KernelPair({first, getKernel(first)}, {second, getKernel(second)})
          .merge(place, symbols, movesRows);
  kernels.erase(first);
  kernels.erase(second);
  kernels[both] =
      std::make_unique<Kernel>(symbols.lookup<func::FuncOp>(both.getKernel()));
  ++merged;
  return both;
}

/// Whether running it just before a later launch would cost no copy.
bool SiblingFuser::canRepeatAt(LaunchOp launch, LaunchOp later) const {
  for (Operation *op = launch; op != later;) {
    op = op->getNextNode();
    auto between = dyn_cast<LaunchOp>(op);
    if (between ? readsAny(launch, getOverwritten(between))
                : !isa<SizeOp, ObjectOp>(op))
      return false;
  }
  return true;
}

/// On a GPU, a launch costs more than readers that have a team for each
/// element. Together they must reduce no more rows than the launch does.
void SiblingFuser::moveRowsToReaders(LaunchOp launch) {
  constexpr int64_t kMaxShare = 4;
  const Kernel &kernel = getKernel(launch);
  auto count = [](Value tensor) {
    return IndexExpr::product(getShape(tensor));
  };
  if (kernel.results.size() != 1 || count(kernel.results[0]) != kernel.rows ||
      kernel.checksIndices || !kernel.function.getOps<MaterializeOp>().empty())
    return;
  SetVector<LaunchOp> readers;
  IndexExpr elements;
  for (Operation *user : launch->getUsers()) {
    auto reader = dyn_cast<LaunchOp>(user);
    if (!reader || reader->getBlock() != launch->getBlock() ||
        !canRepeatAt(launch, reader))
      return;
    if (readers.insert(reader))
      elements = elements + count(getKernel(reader).getLoopTensors().front());
  }
  int64_t share = 1;
  while (share <= kMaxShare && elements * share != kernel.rows)
    ++share;
  if (readers.empty() || share > kMaxShare ||
      !llvm::all_of(readers, [&](LaunchOp reader) {
        return KernelPair({launch, kernel}, {reader, getKernel(reader)})
            .canMoveRows(share);
      }))
    return;
  for (LaunchOp reader : ArrayRef(readers.getArrayRef()).drop_back()) {
    func::FuncOp function = kernel.function.clone();
    auto copy = cast<LaunchOp>(OpBuilder(reader).clone(*launch));
    copy.setKernel(symbols.insert(function));
    reader->replaceUsesOfWith(launch.getResult(0), copy.getResult(0));
    kernels[copy] = std::make_unique<Kernel>(function);
    merge(copy, reader, reader, /*movesRows=*/true);
    --merged;
  }
  merge(launch, readers.back(), readers.back(), /*movesRows=*/true);
}

/// Gives the launch of both, or null.
LaunchOp SiblingFuser::mergeWithEarlier(LaunchOp launch) {
  for (LaunchOp earlier : findPartners(launch)) {
    KernelPair pair({earlier, getKernel(earlier)}, {launch, getKernel(launch)});
    if (!pair.sharesData())
      continue;
    StringRef reason = pair.whyApart();
    if (reason.empty() && !keepsWritesInPlace(earlier, launch))
      reason = "a write in place would need a copy";
    Operation *place = reason.empty() ? findPlace(earlier, launch) : nullptr;
    if (place)
      return merge(earlier, launch, place);
    remark::missed(
        launch.getLoc(),
        remark::RemarkOpts::name("NotMerged").category("graft-fuse-siblings"))
        << remark::reason("{0}", reason.empty()
                                     ? "another step must run between them"
                                     : reason)
        << remark::metric("kernel", launch.getKernel())
        << remark::metric("earlier", earlier.getKernel());
  }
  return {};
}

static SmallVector<LaunchOp> getLaunches(func::FuncOp program) {
  SmallVector<LaunchOp> launches;
  for (Block *block : getHostBlocks(program))
    llvm::append_range(launches, block->getOps<LaunchOp>());
  return launches;
}

LogicalResult SiblingFuser::run() {
  SmallVector<LaunchOp> launches = getLaunches(program);
  DenseSet<Operation *> functions;
  for (LaunchOp launch : launches) {
    auto function = symbols.lookup<func::FuncOp>(launch.getKernel());
    if (!launch.getTargets().empty() || !functions.insert(function).second)
      return emitError(launch.getLoc(), "expected the output of graft-fuse");
    kernels[launch] = std::make_unique<Kernel>(function);
  }
  for (LaunchOp launch : launches) {
    if (frozen.contains(launch.getResult(0)))
      continue;
    while (LaunchOp both =
               getKernel(launch).dominant ? nullptr : mergeWithEarlier(launch))
      launch = both;
  }
  if (isForGpu(program))
    // No row kernel is a reader, so none of these is erased before its turn.
    for (LaunchOp launch :
         llvm::filter_to_vector(getLaunches(program), [&](LaunchOp each) {
           return getKernel(each).emitter == Emitter::Row &&
                  !frozen.contains(each.getResult(0));
         }))
      moveRowsToReaders(launch);
  return success();
}

namespace {
struct FuseSiblings : graft::impl::FuseSiblingsBase<FuseSiblings> {
  void runOnOperation() override {
    auto run = [&](func::FuncOp program, SymbolTable &symbols) {
      SiblingFuser fuser(program, symbols);
      LogicalResult outcome = fuser.run();
      numMerged += fuser.merged;
      return outcome;
    };
    ModuleOp module = getOperation();
    if ((getStage(module) < Stage::Placed &&
         failed(verifyStage(module, Stage::Fused))) ||
        failed(formKernels(module, getArgument(), Stage::Fused, run)))
      signalPassFailure();
  }
};
} // namespace
