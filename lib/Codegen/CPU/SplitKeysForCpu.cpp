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
  constexpr int64_t kTasks = 24, kMaxParts = 16, kUnit = 64;
  if (!canSplitKeys(op) || !prefersCpuDecodeAttention(op))
    return;
  Shape shape = getShape(op.getKey());
  int64_t heads =
      ranges.getHint(IndexExpr::product(ArrayRef(shape).drop_back(2)));
  // A length that varies is likely to grow.
  int64_t keys = ranges.getMaximum(shape.end()[-2]).value_or(INT64_MAX);
  int64_t parts =
      std::min({kTasks / std::max<int64_t>(heads, 1), kMaxParts, keys / kUnit});
  if (parts > 2)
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
