//===- Claim.cpp - Give each op to the first delegate that takes it -------===//

#include "graft/Delegates/NativeDelegate.h"
#include "graft/Delegates/Passes.h"
#include "graft/Delegates/Verdicts.h"
#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_CLAIM
#include "graft/Delegates/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct Bidder {
  DelegateAttr delegate;
  /// Null for a Python delegate.
  const GraftDelegateCompiler *compiler = nullptr;
  DelegateExtensions extensions;
  std::optional<ModuleSelection> modules;
  DenseSet<int64_t> released;

  /// Why the delegate may not have the op, whatever it would say; or nothing.
  StringRef checkAllowed(Operation *op) const {
    if (modules && !modules->getChoices().contains(getScope(op->getLoc())))
      return "it is outside the delegate's modules";
    auto id = op->getAttrOfType<IntegerAttr>(attr::kId);
    return id && released.contains(id.getInt())
               ? "the delegate failed to prepare its region"
               : "";
  }
};

class Auction {
public:
  Auction(func::FuncOp program, std::string target)
      : program(program), target(std::move(target)) {}

  LogicalResult prepare();
  bool hasNativeBidder() const { return bidders.back().compiler; }
  void claim(bool native);
  /// Gives whether any claim was released.
  bool releaseUnfitRegions();

private:
  void forEachOp(function_ref<void(Operation *)> visit);
  void limitMutation();
  llvm::Error trySerializing(const Bidder &bidder, ArrayRef<Operation *> ops);

  func::FuncOp program;
  std::string target;
  SmallVector<Bidder> bidders;
};
} // namespace

void Auction::forEachOp(function_ref<void(Operation *)> visit) {
  SmallVector<Block *> blocks = getHostBlocks(program);
  for (Block *block : llvm::reverse(blocks))
    for (Operation &op : block->without_terminator())
      visit(&op);
}

/// `mutates` only permits a native delegate what its library asks for.
void Auction::limitMutation() {
  SmallVector<Attribute> table;
  for (Bidder &bidder : bidders) {
    DelegateAttr &entry = bidder.delegate;
    if (bidder.compiler && !bidder.extensions.has(GRAFT_TAKES_STATE))
      entry = DelegateAttr::get(entry.getContext(), entry.getName(),
                                entry.getLibrary(), entry.getModules(),
                                entry.getMinSize(), /*mutates=*/false,
                                entry.getReleased());
    table.push_back(entry);
  }
  program->setAttr(attr::kDelegates,
                   ArrayAttr::get(program.getContext(), table));
}

LogicalResult Auction::prepare() {
  for (DelegateAttr delegate : getDelegates(program)) {
    Bidder &bidder = bidders.emplace_back();
    bidder.delegate = delegate;
    if (DenseI64ArrayAttr ids = delegate.getReleased())
      bidder.released.insert_range(ids.asArrayRef());
    if (ArrayAttr selectors = delegate.getModules()) {
      FailureOr<ModuleSelection> selection = ModuleSelection::get(
          getPrograms(program->getParentOfType<ModuleOp>()),
          llvm::to_vector_of<std::string>(
              selectors.getAsValueRange<StringAttr>()));
      if (failed(selection))
        return failure();
      bidder.modules = std::move(*selection);
    }
    if (delegate.getLibrary()) {
      auto compiler = NativeDelegate::load(delegate, program.getLoc());
      if (failed(compiler))
        return failure();
      bidder.compiler = *compiler;
      bidder.extensions = NativeDelegate::connect(delegate);
    }
  }
  limitMutation();
  int64_t next = 0;
  Builder builder(program);
  forEachOp([&](Operation *op) {
    if (isa<AtenOp>(op) || NativeDelegate::isTyped(op, /*withSizes=*/true))
      op->setAttr(attr::kId, builder.getI64IntegerAttr(next++));
  });
  return success();
}

void Auction::claim(bool native) {
  for (const Bidder &bidder : bidders) {
    if (native != (bidder.compiler != nullptr))
      continue;
    StringRef name = bidder.delegate.getName();
    std::optional<NativeDelegate> plugin;
    if (native)
      plugin.emplace(*bidder.compiler, program, bidder.extensions);
    forEachOp([&](Operation *op) {
      Attribute verdict = getVerdict(op, name);
      auto claim = op->getAttrOfType<StringAttr>(attr::kClaim);
      // A native delegate is asked again, since it may have lost a producer.
      bool isOpen = !claim || (native && claim == name && verdict);
      bool isOffered =
          plugin ? plugin->canShow(op) : isa<AtenOp>(op) && verdict;
      if (!isOpen || !isOffered || isa_and_present<StringAttr>(verdict))
        return;
      std::string reason = bidder.checkAllowed(op).str();
      if (reason.empty() && plugin)
        if (std::optional<std::string> given = plugin->claim(op, target))
          reason = given->empty() ? "no reason given" : *given;
      decideClaim(op, name, reason);
    });
  }
}

/// Who owns a written buffer is decided later, so here the host passes it.
llvm::Error Auction::trySerializing(const Bidder &bidder,
                                    ArrayRef<Operation *> ops) {
  DenseSet<Operation *> inside(ops.begin(), ops.end());
  SetVector<Value> constants, inputs, outputs;
  for (Operation *op : ops) {
    for (Value operand : op->getOperands())
      if (isSizedTensor(operand.getType()) &&
          !inside.contains(operand.getDefiningOp()))
        (isFrozenArgument(operand) ? constants : inputs).insert(operand);
    for (Value result : op->getResults())
      if (!llvm::all_of(result.getUsers(),
                        [&](Operation *user) { return inside.contains(user); }))
        outputs.insert(result);
  }
  return NativeDelegate(*bidder.compiler, program, bidder.extensions)
      .serialize(ops, constants.getArrayRef(), inputs.getArrayRef(),
                 outputs.getArrayRef())
      .takeError();
}

bool Auction::releaseUnfitRegions() {
  bool changed = false;
  auto judge = [&](StringAttr name, ArrayRef<Operation *> ops) {
    const Bidder *bidder = llvm::find_if(bidders, [&](const Bidder &each) {
      return each.delegate.getName() == name;
    });
    if (bidder == bidders.end())
      return;
    std::string reason;
    if (ops.size() < bidder->delegate.getMinSize()) {
      reason = llvm::formatv("its region has {0} of the {1} ops asked for",
                             ops.size(), bidder->delegate.getMinSize());
    } else if (llvm::Error error = bidder->compiler
                                       ? trySerializing(*bidder, ops)
                                       : llvm::Error::success()) {
      std::string cause = formatCause(std::move(error));
      reason = "the delegate failed to prepare its region" + cause;
      emitWarning(ops.front()->getLoc())
          << "'" << name.getValue()
          << "' failed to prepare a region, which is left to Graft" << cause;
    }
    if (reason.empty())
      return;
    changed = true;
    for (Operation *op : ops)
      decideClaim(op, name, reason);
  };
  for (Block *block : getHostBlocks(program))
    for (Level &level : assignLevels(*block))
      for (auto &[name, ops] : level.regions)
        judge(name, ops);
  return changed;
}

namespace {
struct Claim : graft::impl::ClaimBase<Claim> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Auction, 1> auctions;
    for (func::FuncOp program : getPrograms(getOperation()))
      if (!getDelegates(program).empty() &&
          failed(auctions.emplace_back(program, target).prepare()))
        return signalPassFailure();
    OpPassManager legalize(ModuleOp::getOperationName());
    legalize.addNestedPass<func::FuncOp>(createLegalizeAten());
    legalize.addPass(createQuantize({llvm::to_vector(quantize)}));
    // Folding lets a native delegate see a weight through two transposes.
    if (llvm::any_of(auctions, std::mem_fn(&Auction::hasNativeBidder))) {
      legalize.addNestedPass<func::FuncOp>(createRecognize());
      legalize.addNestedPass<func::FuncOp>(createCanonicalizerPass());
    }
    // Each round turns at least one acceptance into a refusal, so this ends.
    while (!auctions.empty()) {
      for (Auction &auction : auctions)
        auction.claim(/*native=*/false);
      if (failed(runPipeline(legalize, getOperation())))
        return signalPassFailure();
      for (Auction &auction : auctions)
        auction.claim(/*native=*/true);
      llvm::erase_if(auctions, [](Auction &auction) {
        return !auction.releaseUnfitRegions();
      });
    }
  }
};
} // namespace
