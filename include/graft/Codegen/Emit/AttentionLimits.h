//===- AttentionLimits.h - What the emitters take whole ---------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H
#define GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// The CPU's emitters keep a block of queries and results on the stack.
bool suitsCpuAttention(AttentionOp op);
/// Whether to choose the one that reads keys and values in vectors.
bool prefersCpuDecodeAttention(AttentionOp op);
/// Whether either beats two GEMMs. The other spreads queries over vector lanes,
/// which a single query would leave idle.
bool prefersCpuAttention(AttentionOp op);

/// The GPU's emitters keep their sums in registers.
bool suitsFlashAttention(AttentionOp op);
bool suitsDecodeAttention(AttentionOp op);
/// Whether decode attention is the one to choose.
bool hasFewQueries(AttentionOp op);
/// How many heads that share their keys a block of it should take.
int64_t countHeadsOfBlock(AttentionOp op);
/// Whether the one to choose suits it.
bool suitsGpuAttention(AttentionOp op);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H
