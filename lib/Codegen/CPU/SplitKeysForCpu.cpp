//===- SplitKeysForCpu.cpp - Share few heads among the threads ------------===//

#include "../Fusion/SplitKeys.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Graft/IR/Signature.h"

namespace graft {
#define GEN_PASS_DEF_SPLITKEYSFORCPU
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static void split(AttentionOp op, const SymbolRanges &ranges) {
  // Each part costs a little even when it is empty, as most are in a short
  // text.
  constexpr int64_t kTasks = 12, kPartKeys = 64, kUnit = 16;
  if (!canSplitKeys(op) || !prefersCpuDecodeAttention(op))
    return;
  Shape shape = getShape(op.getKey());
  int64_t heads =
      ranges.getHint(IndexExpr::product(ArrayRef(shape).drop_back(2)));
  // A length that varies is likely to grow.
  int64_t keys = ranges.getMaximum(shape.end()[-2]).value_or(INT64_MAX);
  int64_t parts =
      std::min(llvm::divideCeilSigned(kTasks, std::max<int64_t>(heads, 1)),
               keys / kPartKeys);
  if (parts > 1 && keys > 2 * kPartKeys)
    splitKeys(op, parts, kUnit);
}

namespace {
struct SplitKeysForCpu : graft::impl::SplitKeysForCpuBase<SplitKeysForCpu> {
  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    SymbolRanges ranges(getOperation());
    getOperation().walk([&](AttentionOp op) { split(op, ranges); });
  }
};
} // namespace
