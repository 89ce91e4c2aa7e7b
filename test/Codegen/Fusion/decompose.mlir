// RUN: graft-opt %s --graft-decompose | FileCheck %s --implicit-check-not=graft.attention

// A linear layer is one product over all rows, plus the bias.
// CHECK-LABEL: @linear(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[W:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @linear(%x: tensor<2x5x3xf32>, %w: tensor<4x3xf32>, %b: tensor<4xf32>)
    -> tensor<2x5x4xf32> {
  // CHECK: %[[ROWS:[a-z0-9_]+]] = graft.reshape %[[X]] : {{.*}} -> tensor<10x3xf32>
  // CHECK: %[[COLUMNS:[a-z0-9_]+]] = graft.permute %[[W]] [1, 0]
  // CHECK: %[[PRODUCT:[a-z0-9_]+]] = graft.matmul %[[ROWS]], %[[COLUMNS]]
  // CHECK: %[[BIAS:[a-z0-9_]+]] = graft.broadcast %[[B]]
  // CHECK: %[[SUM:[a-z0-9_]+]] = graft.binary add %[[PRODUCT]], %[[BIAS]]
  // CHECK: graft.reshape %[[SUM]] : {{.*}} -> tensor<2x5x4xf32>
  %0 = graft.linear %x, %w, %b
      : (tensor<2x5x3xf32>, tensor<4x3xf32>, tensor<4xf32>) -> tensor<2x5x4xf32>
  return %0 : tensor<2x5x4xf32>
}

// Half types round once, after the bias.
// CHECK-LABEL: @half(
func.func @half(%x: tensor<2x3xf16>, %w: tensor<4x3xf16>, %b: tensor<4xf16>)
    -> tensor<2x4xf16> {
  // CHECK: %[[PRODUCT:[a-z0-9_]+]] = graft.matmul {{.*}} -> tensor<2x4xf32>
  // CHECK: %[[SUM:[a-z0-9_]+]] = graft.binary add %[[PRODUCT]],
  // CHECK: graft.cast %[[SUM]] : tensor<2x4xf32> -> tensor<2x4xf16>
  %0 = graft.linear %x, %w, %b
      : (tensor<2x3xf16>, tensor<4x3xf16>, tensor<4xf16>) -> tensor<2x4xf16>
  return %0 : tensor<2x4xf16>
}

// Softmax subtracts the maximum first.
// CHECK-LABEL: @softmax(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @softmax(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // CHECK: graft.reduce max %[[X]] [1]
  // CHECK: %[[SHIFTED:[a-z0-9_]+]] = graft.binary sub %[[X]],
  // CHECK: %[[WEIGHTS:[a-z0-9_]+]] = graft.unary exp %[[SHIFTED]]
  // CHECK: graft.reduce add %[[WEIGHTS]] [1]
  // CHECK: %[[Y:[a-z0-9_]+]] = graft.binary div %[[WEIGHTS]],
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.softmax %x dim 1 : tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// A safe softmax gives zeros where the maximum is minus infinity.
// CHECK-LABEL: @safe_softmax(
func.func @safe_softmax(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // CHECK: %[[PLAIN:[a-z0-9_]+]] = graft.binary div
  // CHECK: %[[LOWEST:[a-z0-9_]+]] = graft.full 0xFF800000
  // CHECK: graft.compare eq {{.*}}, %[[LOWEST]]
  // CHECK: graft.select {{.*}}, %[[PLAIN]] :
  %0 = graft.softmax %x dim 1 safe : tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// The variance is taken of centred values, which does not cancel.
// CHECK-LABEL: @layer_norm(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @layer_norm(%x: tensor<2x4xf32>, %w: tensor<4xf32>, %b: tensor<4xf32>)
    -> tensor<2x4xf32> {
  // CHECK: %[[CENTRED:[a-z0-9_]+]] = graft.binary sub %[[X]],
  // CHECK: %[[SQUARES:[a-z0-9_]+]] = graft.binary mul %[[CENTRED]], %[[CENTRED]]
  // CHECK: graft.reduce add %[[SQUARES]] [1]
  // CHECK: graft.unary rsqrt
  %0 = graft.layer_norm %x, %w, %b {epsilon = 1.0e-5}
      : (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// Attention is two products around a softmax, and a mask of booleans is added.
// CHECK-LABEL: @attention(
// CHECK-SAME: %[[Q:[^:]+]]:{{[^%]*}}%[[K:[^:]+]]:{{[^%]*}}%[[V:[^:]+]]:{{[^%]*}}%[[M:[^:]+]]:
func.func @attention(
    %q: tensor<3x4xf32>,
    %k: tensor<5x4xf32>,
    %v: tensor<5x2xf32>,
    %m: tensor<3x5xi1>)
    -> tensor<3x2xf32> {
  // CHECK: %[[KEYS:[a-z0-9_]+]] = graft.permute %[[K]] [1, 0]
  // CHECK: graft.matmul %[[Q]], %[[KEYS]]
  // CHECK: %[[PENALTY:[a-z0-9_]+]] = graft.select %[[M]],
  // CHECK: graft.binary add {{.*}}, %[[PENALTY]]
  // CHECK: graft.unary exp
  // CHECK: graft.matmul {{.*}}, %[[V]]
  %0 = graft.attention %q, %k, %v, %m {scale = 0.5}
      : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>, tensor<3x5xi1>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// A delegate keeps its composites.
// CHECK-LABEL: @delegated(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @delegated(%x: tensor<4xf32>) -> tensor<4xf32> attributes {graft.delegate = "mine"} {
  // CHECK-NEXT: graft.softmax %[[X]]
  %0 = graft.softmax %x dim 0 : tensor<4xf32>
  return %0 : tensor<4xf32>
}
