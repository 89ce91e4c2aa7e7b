//===- Quantize.cpp - Store the weights of chosen modules as integers -----===//

#include "Quantize/Quantizer.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "llvm/ADT/StringSwitch.h"

namespace graft {
#define GEN_PASS_DEF_QUANTIZE
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// A delegate would be given the widened weight, and keep it.
static void withholdFromDelegates(func::FuncOp program,
                                  const DenseSet<Operation *> &original) {
  Builder builder(program);
  NamedAttrList verdicts;
  for (DelegateAttr delegate : getDelegates(program))
    verdicts.set(delegate.getName(),
                 builder.getStringAttr("its weight is quantized"));
  if (verdicts.empty())
    return;
  program.walk([&](Operation *op) {
    if (!original.contains(op))
      op->setAttr(attr::kVerdicts, verdicts.getDictionary(op->getContext()));
  });
}

/// Gives the modules of the ops that now read integers, one for each op.
static SmallVector<ModuleAttr>
quantize(func::FuncOp program, function_ref<Scheme(ModuleAttr)> getScheme) {
  DenseSet<Operation *> original;
  SmallVector<Operation *> replaced;
  Quantizer quantizer(program);
  program.walk([&](Operation *op) {
    original.insert(op);
    Scheme scheme = getScheme(getScope(op->getLoc()));
    if (scheme != Scheme::None && !op->hasAttr(attr::kClaim) &&
        quantizer.add(op, scheme))
      replaced.push_back(op);
  });
  quantizer.rewrite();
  withholdFromDelegates(program, original);
  SmallVector<ModuleAttr> scopes;
  for (Operation *op : replaced) {
    scopes.push_back(getScope(op->getLoc()));
    op->erase();
  }
  return scopes;
}

static std::optional<Scheme> parseScheme(StringRef name) {
  return llvm::StringSwitch<std::optional<Scheme>>(name)
      .Case("none", Scheme::None)
      .Case("int8", Scheme::Int8)
      .Case("w8a8", Scheme::W8A8)
      .Case("int4", Scheme::Int4)
      .Default(std::nullopt);
}

static bool hasQuantizedInput(func::FuncOp program) {
  return llvm::any_of(llvm::seq(program.getNumArguments()), [&](unsigned at) {
    return program.getArgAttr(at, attr::kQuantized);
  });
}

namespace {
struct Quantize : graft::impl::QuantizeBase<Quantize> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<func::FuncOp> programs = getPrograms(getOperation());
    if (programs.empty() || modules.empty())
      return;
    SmallVector<std::string> selectors;
    SmallVector<Scheme> schemes;
    SmallVector<bool> isAsked;
    for (StringRef entry : modules) {
      auto [selector, name] = entry.rsplit('=');
      std::optional<Scheme> scheme = parseScheme(name);
      if (!scheme) {
        emitError(programs.front().getLoc())
            << "expected SELECTOR=int8, w8a8, int4 or none, not '" << entry
            << "'";
        return signalPassFailure();
      }
      selectors.push_back(selector.str());
      schemes.push_back(*scheme);
      isAsked.push_back(scheme != Scheme::None);
    }
    auto selection = ModuleSelection::get(programs, selectors);
    if (failed(selection))
      return signalPassFailure();
    const auto &choices = selection->getChoices();
    auto getScheme = [&](ModuleAttr module) {
      const auto *choice = choices.find(module);
      return choice == choices.end() ? Scheme::None
                                     : schemes[choice->second.selector];
    };
    SmallVector<bool> isIdle = isAsked;
    for (func::FuncOp program : programs) {
      for (ModuleAttr scope : quantize(program, getScheme)) {
        ++numQuantized;
        isIdle[choices.find(scope)->second.selector] = false;
      }
    }
    // An earlier run has left no weight to take.
    if (llvm::any_of(programs, hasQuantizedInput) && isIdle == isAsked)
      return;
    for (auto [selector, idle] : llvm::zip(selectors, isIdle))
      if (idle)
        emitWarning(programs.front().getLoc())
            << "the selector \"" << selector << "\" quantizes nothing: it "
            << "governs no linear layer, product or embedding with a constant "
               "weight, nor for w8a8 such a convolution of one group";
  }
};
} // namespace
