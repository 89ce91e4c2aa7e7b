//===- AttentionLimits.cpp - What the emitters take whole -----------------===//

#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Stages.h"
#include "graft/Target/Hardware.h"

using namespace mlir;
using namespace graft;

static bool hasHeadsUpTo(AttentionOpInterface op, int64_t most) {
  auto fits = [&](Value tensor) {
    std::optional<int64_t> size = getShape(tensor).back().getConstant();
    return size && *size > 0 && *size <= most;
  };
  auto forward = dyn_cast<AttentionOp>(*op);
  return fits(op.getQuery()) && fits(op.getValue()) &&
         !(forward && forward.getLogSum());
}

bool graft::suitsCpuAttention(AttentionOpInterface op) {
  return hasHeadsUpTo(op, 256);
}

bool graft::prefersCpuDecodeAttention(AttentionOpInterface op) {
  return suitsCpuAttention(op) && hasFewQueries(op) &&
         getStoredForm(op.getKey()).hasContiguousRows &&
         getStoredForm(op.getValue()).hasContiguousRows;
}

bool graft::prefersCpuAttention(AttentionOpInterface op) {
  return prefersCpuDecodeAttention(op) ||
         (suitsCpuAttention(op) && getShape(op.getQuery()).end()[-2] != 1);
}

bool graft::suitsFlashAttention(AttentionOpInterface op) {
  // The smallest tiles of wider heads take this much shared memory in f32.
  constexpr int64_t kBytesForWideHeads = 80 << 10;
  llvm::Expected<const Gpu &> hardware = Gpu::get(getArch(op, kCudaTarget, ""));
  bool hasRoom = hardware && hardware->sharedBytes >= kBytesForWideHeads;
  llvm::consumeError(hardware.takeError());
  return hasHeadsUpTo(op, hasRoom ? 256 : 128) &&
         !op.getQuery().getType().getElementType().isF64();
}

bool graft::suitsDecodeAttention(AttentionOp op) {
  return hasHeadsUpTo(op, 256);
}

bool graft::hasFewQueries(AttentionOpInterface op) {
  return isa<AttentionOp>(*op) && !op.getDropout() &&
         getShape(op.getQuery()).end()[-2].getConstant().value_or(INT64_MAX) <=
             4;
}

int64_t graft::countHeadsOfBlock(AttentionOp op) {
  // Each takes registers for its query and its sums.
  int64_t heads = hasHeadsUpTo(op, 128) ? 8 : 4;
  while (op.getGroupSize() % heads)
    --heads;
  return heads;
}

bool graft::suitsGpuAttention(AttentionOpInterface op) {
  return IndexExpr::product(getShape(op->getResult(0))) != 0 &&
         (hasFewQueries(op) ? suitsDecodeAttention(cast<AttentionOp>(*op))
                            : suitsFlashAttention(op));
}
