//===- TracedPath.cpp - One path through a model, as terms ----------------===//

#include "TracedPath.h"

using namespace mlir;
using namespace graft;
using namespace graft::paths;

static bool calls(Operation *op, StringRef name) {
  auto aten = dyn_cast<AtenOp>(op);
  return aten && aten.getCallee() == name;
}

/// An assertion must run, but has no order against other effects.
static bool isAssertion(Operation *op) {
  auto aten = dyn_cast<AtenOp>(op);
  return isa<CheckOp>(op) || (aten && op->getNumResults() == 0 &&
                              aten.getCallee().contains("assert"));
}

/// Binding a size is not an effect here, since terms depend on their sizes.
static bool hasEffect(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    auto aten = dyn_cast<AtenOp>(op);
    bool isPure = aten ? !aten.getOrdered()
                       : op->getNumRegions() || isMemoryEffectFree(op);
    return isPure ? WalkResult::advance() : WalkResult::interrupt();
  });
  return walk.wasInterrupted();
}

/// Export drops such a copy where it is a buffer's last write, which it is on
/// only some paths.
static bool isPlainCopy(Operation *op) {
  return calls(op, "aten.copy.default") && op->getNumOperands() == 2 &&
         op->getNumResults() == 1 && isSizedTensor(op->getResultTypes()[0]) &&
         op->getOperandTypes()[1] == op->getResultTypes()[0];
}

TracedPath::TracedPath(func::FuncOp function, Terms &terms)
    : function(function) {
  DenseMap<Value, Ref> values;
  DenseMap<unsigned, Ref> sizes;
  TermSet computed;
  Ref last;
  for (BlockArgument argument : function.getArguments()) {
    values[argument] = {terms[argument.getArgNumber()], 0};
    computed.insert(terms[argument.getArgNumber()]);
  }
  auto lookUp = [&](Value value) { return values.at(value); };
  for (auto [position, op] :
       llvm::enumerate(function.front().without_terminator())) {
    auto read = llvm::map_to_vector(getReadValues(&op), lookUp);
    if (auto decision = dyn_cast<DecideOp>(op)) {
      decisions.push_back({decision, read.front(), computed});
    } else if (isa<RaiseOp>(op)) {
      raise = cast<RaiseOp>(op);
    } else if (isPlainCopy(&op)) {
      values[op.getResult(0)] = read.back();
    } else if (!calls(&op, "aten._assert_tensor_metadata.default")) {
      bool isOrdered = hasEffect(&op) && !isAssertion(&op);
      Term *term =
          terms.addOp(&op, read, sizes, isOrdered ? last : Ref(), position);
      computed.insert(term);
      for (OpResult result : op.getResults())
        values[result] = {term, result.getResultNumber()};
      if (isOrdered) {
        terms.effects.insert(term);
        last = {term, Ref::kEffect};
      } else if (hasEffect(&op)) {
        effects.push_back({term, Ref::kEffect});
      }
    }
  }
  if (last)
    effects.push_back(last);
  results = llvm::map_to_vector(function.front().back().getOperands(), lookUp);
  for (auto [position, result] : llvm::enumerate(results))
    if (std::optional<unsigned> written =
            getWrittenArgument(function, position))
      writes[*written] = result;
}
