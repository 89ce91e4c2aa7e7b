//===- AttentionLimits.h - What the emitters take whole ---------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H
#define GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// The CPU's emitter keeps a block of queries and results on the stack, and
/// spreads queries over vector lanes, which a single query would leave idle.
bool suitsCpuAttention(AttentionOp op);

/// The GPU's emitters keep their sums in registers.
bool suitsFlashAttention(AttentionOp op);
bool suitsDecodeAttention(AttentionOp op);
/// Whether decode attention is the one to choose.
bool hasFewQueries(AttentionOp op);
/// Whether the one to choose suits it.
bool suitsGpuAttention(AttentionOp op);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H
