//===- Payload.h - What the compiler half tells the runtime half -*- C++ -*-==//

#ifndef GRAFT_EXAMPLES_ATTENTION_DELEGATE_PAYLOAD_H
#define GRAFT_EXAMPLES_ATTENTION_DELEGATE_PAYLOAD_H

#include <cstdint>

namespace attention {

inline constexpr int32_t kMaxRank = 5;

enum class Kind : int32_t {
  Reshape,
  Permute,
  Broadcast,
  Iota,
  LessOrEqual,
  Linear,
  Scatter,
  /// A scatter that writes into its target, which is a cache that we own.
  Store,
  Attention,
  /// Gives its operand as the region's next result.
  Output
};

/// A payload is a list of steps. Tensors are numbered in the order of the
/// region's constants, its inputs and its steps.
struct Step {
  double scale;
  Kind kind;
  int32_t numOperands, operands[2 + kMaxRank];
  /// Each size of the result, as a position in `GraftRegionCall::sizes`.
  int32_t rank, sizes[kMaxRank];
  /// A permutation's order, or the dimension of an iota.
  int32_t dims[kMaxRank];
};

} // namespace attention

#endif // GRAFT_EXAMPLES_ATTENTION_DELEGATE_PAYLOAD_H
