// RUN: graft-opt %s --convert-graft-to-linalg --verify-diagnostics

// Composites must be decomposed first.
func.func @f(%x: tensor<4xf32>, %w: tensor<4x4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'graft.linear' has no linalg form; run graft-decompose first}}
  %0 = graft.linear %x, %w : (tensor<4xf32>, tensor<4x4xf32>) -> tensor<4xf32>
  // expected-error @below {{'graft.softmax' has no linalg form}}
  %1 = graft.softmax %0 dim 0 : tensor<4xf32>
  // expected-error @below {{'graft.layer_norm' has no linalg form}}
  %2 = graft.layer_norm %1, %x, %x {epsilon = 0.1}
      : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}
