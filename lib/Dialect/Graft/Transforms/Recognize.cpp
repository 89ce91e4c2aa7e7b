//===- Recognize.cpp - Put composite ops back together --------------------===//

#include "Recognize/Recognizers.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

namespace graft {
#define GEN_PASS_DEF_RECOGNIZE
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
struct Recognize : graft::impl::RecognizeBase<Recognize> {
  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    SymbolRanges ranges(getOperation());
    getOperation().walk([&](Operation *op) {
      if (op->hasAttr(attr::kClaim))
        return;
      if (auto attention = dyn_cast<AttentionOp>(op))
        numRecognized +=
            recognizeCausalMask(attention) + recognizeGroupedHeads(attention);
      Value product =
          isa<LinearOp, MatmulOp>(op) ? recognizeIntegerProduct(op) : Value();
      if (auto matmul = dyn_cast<MatmulOp>(op); matmul && !product)
        product = recognizeAttention(matmul, ranges);
      if (product) {
        ++numRecognized;
        op->getResult(0).replaceAllUsesWith(product);
        return op->erase();
      }
      auto last = dyn_cast<BinaryOp>(op);
      Value whole = last ? recognizeFormula(last) : Value();
      if (!whole)
        return;
      ++numRecognized;
      whole.getDefiningOp()->setDiscardableAttrs(
          op->getDiscardableAttrDictionary());
      last.replaceAllUsesWith(whole);
      last.erase();
    });
    for (Block &block : getOperation().getBody())
      eraseDeadOps(block);
  }
};
} // namespace
