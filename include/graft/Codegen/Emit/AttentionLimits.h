//===- AttentionLimits.h - What the emitters take whole ---------*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H
#define GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// The CPU's emitters keep a block of queries and results on the stack.
bool suitsCpuAttention(AttentionOpInterface op);
/// Whether to choose the one that reads keys and values in vectors.
bool prefersCpuDecodeAttention(AttentionOpInterface op);
/// Whether either beats two GEMMs. The other spreads queries over vector lanes,
/// which a single query would leave idle.
bool prefersCpuAttention(AttentionOpInterface op);

/// The GPU's emitters keep their sums in registers.
bool suitsFlashAttention(AttentionOpInterface op);
bool suitsDecodeAttention(AttentionOp op);
/// Whether decode attention is the one to choose. It has no dropout or
/// gradient.
bool hasFewQueries(AttentionOpInterface op);
/// How many heads that share their keys a block of it should take.
int64_t countHeadsOfBlock(AttentionOp op);
/// Whether the one to choose suits it.
bool suitsGpuAttention(AttentionOpInterface op);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_ATTENTIONLIMITS_H
