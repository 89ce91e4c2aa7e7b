//===- Payload.h - What the two halves of the delegate share ----*- C++ -*-===//

#ifndef GRAFT_ONEDNN_PAYLOAD_H
#define GRAFT_ONEDNN_PAYLOAD_H

#include <cstdint>

namespace graft::onednn {

enum class Activation : int64_t { None, Relu, Gelu, GeluTanh, Tanh, Sigmoid };

inline constexpr int64_t kMaxRank = 8, kMaxSpatial = 3, kNone = -1;

/// A payload is an array of these, one for each linear or convolution.
struct LayerSpec {
  /// Numbers a region's inputs, and after them each layer's result.
  int64_t source;
  /// Numbers of constants, and of a result of the region; or `kNone`.
  int64_t weight, bias, output;
  Activation activation;
  /// The dimensions convolved; zero for a linear layer.
  int64_t spatial;
  int64_t groups, stride[kMaxSpatial], padding[kMaxSpatial],
      dilation[kMaxSpatial];
  /// Typical sizes of the source, for which the weight is packed.
  int64_t rank, hints[kMaxRank];
};

} // namespace graft::onednn

#endif // GRAFT_ONEDNN_PAYLOAD_H
