// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// A batched product is one op.
// CHECK-LABEL: @bmm(
// CHECK-SAME: %[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @bmm(%a: tensor<5x2x3xf32>, %b: tensor<5x3x4xf32>) -> tensor<5x2x4xf32> {
  // CHECK-NEXT: graft.matmul %[[A]], %[[B]]
  %0 = graft.aten "aten.bmm.default"(self = %a, mat2 = %b)
      : (tensor<5x2x3xf32>, tensor<5x3x4xf32>) -> tensor<5x2x4xf32>
  return %0 : tensor<5x2x4xf32>
}

// A product plus a vector is a linear layer.
// CHECK-LABEL: @addmm(
// CHECK-SAME: %[[BIAS:[^:]+]]:{{[^%]*}}%[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @addmm(%bias: tensor<4xf32>, %a: tensor<2x3xf32>, %b: tensor<3x4xf32>)
    -> tensor<2x4xf32> {
  // CHECK-NEXT: %[[WEIGHT:[a-z0-9_]+]] = graft.permute %[[B]] [1, 0]
  // CHECK-NEXT: graft.linear %[[A]], %[[WEIGHT]], %[[BIAS]]
  %0 = graft.aten "aten.addmm.default"(self = %bias, mat1 = %a, mat2 = %b)
      : (tensor<4xf32>, tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// A beta of zero ignores the addend, which may be NaN.
// CHECK-LABEL: @beta_zero(
// CHECK-SAME: %{{[^:]+}}:{{[^%]*}}%[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @beta_zero(%c: tensor<2x4xf32>, %a: tensor<2x3xf32>, %b: tensor<3x4xf32>)
    -> tensor<2x4xf32> {
  // CHECK-NEXT: %[[PRODUCT:[a-z0-9_]+]] = graft.matmul %[[A]], %[[B]]
  // CHECK-NEXT: return %[[PRODUCT]]
  %0 = graft.aten "aten.addmm.default"(self = %c, mat1 = %a, mat2 = %b, beta = 0)
      : (tensor<2x4xf32>, tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// A bias of None is no operand.
// CHECK-LABEL: @linear(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[W:[^:]+]]:
func.func @linear(%x: tensor<2x3xf32>, %w: tensor<4x3xf32>) -> tensor<2x4xf32> {
  // CHECK-NEXT: graft.linear %[[X]], %[[W]] :
  %0 = graft.aten "aten.linear.default"(input = %x, weight = %w, bias = unit)
      : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// A causal query sees the keys up to its own, and the scale follows from the depth.
// CHECK-LABEL: @causal(
// CHECK-SAME: %[[Q:[^:]+]]:
func.func @causal(%q: tensor<3x4xf32>) -> tensor<3x4xf32> {
  // CHECK: graft.attention %[[Q]], %[[Q]], %[[Q]] {causal, scale = 5.000000e-01 : f64}
  %0 = graft.aten "aten.scaled_dot_product_attention.default"(query = %q, key = %q, value = %q, is_causal = true)
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

// Grouped heads repeat next to each other.
// CHECK-LABEL: @grouped_heads(
// CHECK-SAME: %[[Q:[^:]+]]:
func.func @grouped_heads(%q: tensor<6x3x4xf32>, %k: tensor<2x5x4xf32>) -> tensor<6x3x4xf32> {
  // CHECK: %[[REPEATED:[a-z0-9_]+]] = graft.broadcast {{.*}} : tensor<2x1x5x4xf32> -> tensor<2x3x5x4xf32>
  // CHECK: %[[KEYS:[a-z0-9_]+]] = graft.reshape %[[REPEATED]] : {{.*}} -> tensor<6x5x4xf32>
  // CHECK: graft.attention %[[Q]], %[[KEYS]],
  %0 = graft.aten "aten.scaled_dot_product_attention.default"(query = %q, key = %k, value = %k)
      : (tensor<6x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>) -> tensor<6x3x4xf32>
  return %0 : tensor<6x3x4xf32>
}
