//===- Payload.h - How a region is described to the runtime -----*- C++ -*-===//

#ifndef GRAFT_CUBLASLT_PAYLOAD_H
#define GRAFT_CUBLASLT_PAYLOAD_H

#include <cstdint>

namespace graft::cublaslt {

inline constexpr int32_t kNone = -1;

/// A payload is a list of these. Tensors are numbered through the region's
/// constants, its inputs, and then the results of its layers.
struct LayerSpec {
  int32_t input, weight, bias;
  /// Which result of the region it gives, if any.
  int32_t output;
  int32_t hasGelu, allowsTf32;
  /// Whether the weight has a row for each column of the result.
  int32_t isLinear;
};

} // namespace graft::cublaslt

#endif // GRAFT_CUBLASLT_PAYLOAD_H
