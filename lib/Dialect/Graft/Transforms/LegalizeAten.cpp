//===- LegalizeAten.cpp - Turn PyTorch operators into typed ops -----------===//

#include "Legalize/Complex.h"
#include "Legalize/Draws.h"
#include "Legalize/ReadSizes.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Collectives.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/Levels.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_LEGALIZEATEN
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static const AtenRules &getRules() {
  static const AtenRules rules = [] {
    AtenRules all;
    for (auto add : {addAttentionRules,
                     addBagRules,
                     addBesselRules,
                     addBitRules,
                     addConvolutionRules,
                     addCountingRules,
                     addCreationRules,
                     addDequantizationRules,
                     addDistanceRules,
                     addDivisionRules,
                     addElementwiseRules,
                     addErrorFunctionRules,
                     addFractionalPoolingRules,
                     addGammaRules,
                     addGatherRules,
                     addLinearSystemRules,
                     addLossRules,
                     addNormalizationRules,
                     addOptimizerRules,
                     addOrderingRules,
                     addPolynomialRules,
                     addPoolingRules,
                     addProductRules,
                     addRandomRules,
                     addRecurrenceRules,
                     addReductionRules,
                     addScatterRules,
                     addTransformerRules,
                     addViewRules})
      add(all);
    addForeachRules(all);
    return all;
  }();
  return rules;
}

static const AtenRules &getComplexRules() {
  static const AtenRules rules = [] {
    AtenRules all;
    addComplexRules(all, getRules());
    addFourierRules(all);
    return all;
  }();
  return rules;
}

SmallVector<StringRef> graft::getLegalizableOperators() {
  SmallVector<StringRef> names(getRules().keys());
  llvm::append_range(names, getComplexRules().keys());
  llvm::sort(names);
  names.erase(llvm::unique(names), names.end());
  return names;
}

/// Says why no typed op could take or give this value, or nothing. No signed
/// type holds a ui64, so that serves only where it is opaque, as a generator's
/// seed is.
static std::string checkValue(Value value, bool isOpaque = false) {
  std::string reason;
  if (getPythonScalarType(value) ||
      isa<ComplexType>(getElementTypeOrSelf(value)))
    return reason;
  if (isa<ObjectType>(value.getType()))
    reason = "it works on a Python value that is known only at run time";
  else if (Type element = getElementTypeOrSelf(value);
           !isCastType(element) || (element.isUnsignedInteger(64) && !isOpaque))
    llvm::raw_string_ostream(reason)
        << "it works on elements of type " << element;
  return reason;
}

/// Tracing takes two sizes that meet in an operator to be equal, though they
/// may have been read from different data. The call then tests that.
static void equateSizes(BroadcastOp op) {
  Shape to = getShape(op), from = getShape(op.getInput());
  if (from.size() > to.size())
    return;
  TensorBuilder b(op);
  for (auto [dim, size, wanted] :
       llvm::enumerate(from, ArrayRef(to).take_back(from.size()))) {
    if (size == 1 || (size - wanted).getConstant())
      continue;
    IndexExpr margin = IndexExpr::min(size - wanted, wanted - size);
    ExpectOp::create(b, SizeAttr::get(b.getContext(), margin),
                     "the sizes of this operator's tensors do not match");
    op.getInputMutable().assign(
        b.slice(op.getInput(), static_cast<int64_t>(dim), 0, wanted));
  }
}

/// Says why `values` cannot replace the results of `op`, or nothing.
static std::string checkReplacement(AtenOp op, ArrayRef<Value> values,
                                    iterator_range<Block::iterator> built) {
  std::string reason;
  ScopedDiagnosticHandler handler(op.getContext(), [&](Diagnostic &diagnostic) {
    // Other threads report through the same context.
    if (diagnostic.getLocation() != op.getLoc())
      return failure();
    reason = diagnostic.str();
    return success();
  });
  auto verify = [](Operation *typed) {
    return WalkResult(typed->getName().verifyInvariants(typed));
  };
  for (Operation &typed : built)
    if (typed.walk(verify).wasInterrupted())
      return reason;
  for (auto [position, result] : llvm::enumerate(op.getResults())) {
    if (result.use_empty())
      continue;
    if (position >= values.size() || !values[position])
      return "its result " + std::to_string(position) + " is used";
    if (values[position].getType() != result.getType()) {
      llvm::raw_string_ostream(reason)
          << "it gives " << values[position].getType() << ", not "
          << result.getType();
      break;
    }
  }
  return reason;
}

/// Replaces the op, or leaves the IR as it was and says why.
static std::string legalize(AtenCall &call) {
  AtenOp op = call.getOp();
  const AtenRules &rules = isComplex(op) ? getComplexRules() : getRules();
  if (isCollective(op))
    return "torch.distributed moves the data";
  auto rule = rules.find(op.getCallee());
  if (rule == rules.end())
    return getRules().contains(op.getCallee()) ? "it works on complex numbers"
                                               : "Graft has no rule for it";
  bool hasSeeds = op.getCallee().contains("scaled_dot_product");
  for (Value value : llvm::concat<Value>(op.getInputs(), op.getResults()))
    if (std::string reason = checkValue(value, hasSeeds);
        !reason.empty() && !value.use_empty())
      return reason;
  if (op.getNumResults() && !isa<ObjectType>(op.getType(0)))
    if (std::string reason = checkValue(op.getResult(0)); !reason.empty())
      return reason;

  Operation *previous = op->getPrevNode();
  SmallVector<Value> values{rule->second(call)};
  values.append(call.laterResults);
  if (!call.unbound.empty())
    call.declineReason = "the size of its result depends on data";
  for (auto [value, type] : llvm::zip(values, op.getResultTypes()))
    if (value && getElementTypeOrSelf(type).isUnsignedInteger())
      value = call.convert(value, getElementTypeOrSelf(type));
  auto getBuilt = [&] {
    return llvm::make_range(previous ? std::next(previous->getIterator())
                                     : op->getBlock()->begin(),
                            op->getIterator());
  };
  for (Operation &typed : getBuilt())
    if (auto broadcast = dyn_cast<BroadcastOp>(typed))
      equateSizes(broadcast);
  std::string reason = call.isDeclined()
                           ? call.declineReason
                           : checkReplacement(op, values, getBuilt());
  if (!reason.empty()) {
    while (op->getPrevNode() != previous)
      op->getPrevNode()->erase();
    return reason;
  }
  for (StringRef name : {attr::kId, attr::kVerdicts})
    if (Attribute inherited = op->getAttr(name))
      for (Operation &typed : getBuilt())
        typed.walk([&](Operation *each) { each->setAttr(name, inherited); });
  for (auto [result, value] : llvm::zip(op.getResults(), values))
    if (!result.use_empty())
      result.replaceAllUsesWith(value);
  op.erase();
  return "";
}

/// The limit is PyTorch's. Rules and later passes may add dimensions to it.
static LogicalResult checkRanks(func::FuncOp function) {
  static constexpr int64_t kMaxRank = 64;
  auto check = [](Operation *op, TypeRange types) -> WalkResult {
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type);
          tensor && tensor.getRank() > kMaxRank)
        return emitErrorInScope(op->getLoc())
               << "a tensor has " << tensor.getRank()
               << " dimensions, but the limit is " << kMaxRank;
    return WalkResult::advance();
  };
  return failure(
      check(function, function.getArgumentTypes()).wasInterrupted() ||
      function
          .walk([&](Operation *op) { return check(op, op->getResultTypes()); })
          .wasInterrupted());
}

namespace {
struct LegalizeAten : graft::impl::LegalizeAtenBase<LegalizeAten> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkRanks(getOperation())))
      return signalPassFailure();
    func::FuncOp function = getOperation();
    auto delegate = function->getAttrOfType<StringAttr>(attr::kDelegate);
    if (delegate && delegate == kPyTorchDelegate)
      return countDeclined(/*isDelegated=*/true);
    if (!isProgram(function))
      return;
    if (failed(verifySymbols(function)))
      return signalPassFailure();
    if (!llvm::is_contained({"", "eager", "native"}, random)) {
      emitError(function.getLoc())
          << "'random' is '" << random << "', but must be eager or native";
      return signalPassFailure();
    }
    // A function that others call, or that is filtered, cannot gain a seed.
    bool draws = (random.empty() ? !fallback : random == "native") &&
                 function.isPublic() && !isPrepared(function);
    Draws source(function);
    auto eraseDead = [&] {
      for (Block &block : function.getBody())
        eraseDeadOps(block);
    };
    eraseDead();
    SmallVector<unsigned> bound = getInputSymbols(function);
    SmallVector<Block *> blocks = getHostBlocks(function);
    for (Block *block : llvm::reverse(blocks))
      for (Operation &op : llvm::make_early_inc_range(*block))
        visit(&op, bound, draws ? &source : nullptr);
    eraseDead();
    removeNeedlessReads(function);
    eraseDead();
    source.finish();
    countDeclined(/*isDelegated=*/false);
  }

  /// `bound` has the symbols that earlier ops bind, and gains this one's.
  void visit(Operation *op, SmallVector<unsigned> &bound, Draws *draws) {
    if (isa<ReadSizeOp, ForOp>(op))
      collectSymbols(op->getAttrDictionary(), bound);
    auto aten = dyn_cast<AtenOp>(op);
    if (!aten)
      return;
    // An earlier rule may have added a symbol.
    SymbolRanges ranges(getOperation());
    AtenCall call(aten, ranges);
    call.draws = draws;
    for (Type type : op->getResultTypes())
      collectSymbols(type, call.unbound);
    llvm::erase_if(call.unbound,
                   [&](unsigned id) { return llvm::binary_search(bound, id); });
    for (Type type : op->getResultTypes())
      collectSymbols(type, bound);
    if (op->hasAttr(attr::kClaim)) {
      op->removeAttr(attr::kDeclined);
      return;
    }
    if (std::string reason = legalize(call); reason.empty())
      ++numLegalized;
    else
      op->setAttr(attr::kDeclined, StringAttr::get(&getContext(), reason));
  }

  void countDeclined(bool isDelegated) {
    getOperation().walk([&](AtenOp op) {
      auto reason = op->getAttrOfType<StringAttr>(attr::kDeclined);
      if (!reason && !isDelegated)
        return;
      ++numDeclined;
      if (fallback || isCollective(op))
        return;
      emitErrorInScope(op.getLoc())
          << "cannot compile '" << op.getCallee() << "': "
          << (reason ? reason.getValue() : "it is in a region of PyTorch's")
          << "; with fallback enabled, PyTorch would run it";
      signalPassFailure();
    });
  }
};
} // namespace
