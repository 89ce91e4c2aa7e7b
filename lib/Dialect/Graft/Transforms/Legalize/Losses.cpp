//===- Losses.cpp - Rules for the gradients of losses ---------------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// Each class is compared with the target. PyTorch's decomposition scatters
/// instead, which stores a tensor as large as the logits.
static Value likelihoodBackward(AtenCall &call) {
  constexpr int64_t kNone = 0, kMean = 1;
  Shape shape = call.getResultShape();
  if (shape.empty())
    return call.decline("it has no classes");
  int64_t classes = shape.size() > 1, reduction = call.constant("reduction");
  // The targets' sizes may be other symbols than the result's.
  auto addClasses = [&](Value x) {
    return call.of(classes && getRank(x) ? call.unsqueeze(x, 1) : x);
  };
  Formula target = addClasses(call.operand("target", call.getI64Type()));
  Formula counts = target != call.integer("ignore_index");
  Formula share = -call.computed("grad_output");
  share =
      reduction == kNone ? addClasses(share) : call.of(call.reshape(share, {}));
  if (reduction == kMean)
    share = share / call.computed("total_weight");
  if (call.has("weight"))
    share = share * call.gather(call.computed("weight"),
                                Value(target.where(counts, 0)));
  auto spread = [&](Value x) { return call.of(call.broadcast(x, shape)); };
  return call.finish(
      spread(share.where(counts, 0))
          .where(spread(target) == call.iota(shape, classes), 0));
}

void graft::addLossRules(AtenRules &rules) {
  rules.add("nll_loss_backward nll_loss2d_backward", likelihoodBackward);
}
