// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// A reduction lists its dimensions.
// CHECK-LABEL: @reduce(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @reduce(%x: tensor<2x3x4xf32>) {
  // CHECK-NEXT: graft.reduce max %[[X]] [0, 2] : {{.*}} -> tensor<3xf32>
  %0 = graft.reduce max %x [0, 2] : tensor<2x3x4xf32> -> tensor<3xf32>
  return
}

// A product may have leading sizes.
// CHECK-LABEL: @matmul(
// CHECK-SAME: %[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @matmul(%a: tensor<5x2x3xf32>, %b: tensor<5x3x4xf32>) {
  // CHECK-NEXT: graft.matmul %[[A]], %[[B]] : {{.*}} -> tensor<5x2x4xf32>
  %0 = graft.matmul %a, %b : (tensor<5x2x3xf32>, tensor<5x3x4xf32>) -> tensor<5x2x4xf32>
  return
}

// A bias is optional.
// CHECK-LABEL: @linear(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[W:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @linear(%x: tensor<2x3xf32>, %w: tensor<4x3xf32>, %b: tensor<4xf32>) {
  // CHECK-NEXT: graft.linear %[[X]], %[[W]] : {{.*}} -> tensor<2x4xf32>
  %0 = graft.linear %x, %w : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<2x4xf32>
  // CHECK-NEXT: graft.linear %[[X]], %[[W]], %[[B]] : {{.*}} -> tensor<2x4xf32>
  %1 = graft.linear %x, %w, %b
      : (tensor<2x3xf32>, tensor<4x3xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

// A softmax may be safe.
// CHECK-LABEL: @softmax(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @softmax(%x: tensor<2x6xf32>) {
  // CHECK-NEXT: graft.softmax %[[X]] dim 0
  %0 = graft.softmax %x dim 0 : tensor<2x6xf32>
  // CHECK-NEXT: graft.softmax %[[X]] dim 1 safe
  %1 = graft.softmax %x dim 1 safe : tensor<2x6xf32>
  return
}

// A norm keeps its epsilon.
// CHECK-LABEL: @layer_norm(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[W:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @layer_norm(%x: tensor<2x6xf32>, %w: tensor<6xf32>, %b: tensor<6xf32>) {
  // CHECK-NEXT: graft.layer_norm %[[X]], %[[W]], %[[B]] {epsilon = 1.000000e-05 : f64} : {{.*}} -> tensor<2x6xf32>
  %0 = graft.layer_norm %x, %w, %b {epsilon = 1.000000e-05 : f64}
      : (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>) -> tensor<2x6xf32>
  return
}

// A mask is optional.
// CHECK-LABEL: @attention(
// CHECK-SAME: %[[Q:[^:]+]]:{{[^%]*}}%[[K:[^:]+]]:{{[^%]*}}%[[V:[^:]+]]:{{[^%]*}}%[[M:[^:]+]]:
func.func @attention(
    %q: tensor<3x4xf32>,
    %k: tensor<5x4xf32>,
    %v: tensor<5x2xf32>,
    %m: tensor<3x5xi1>) {
  // CHECK-NEXT: graft.attention %[[Q]], %[[K]], %[[V]] {scale = 5.000000e-01 : f64} : {{.*}} -> tensor<3x2xf32>
  %0 = graft.attention %q, %k, %v {scale = 5.000000e-01 : f64}
      : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>) -> tensor<3x2xf32>
  // CHECK-NEXT: graft.attention %[[Q]], %[[K]], %[[V]], %[[M]] {scale = 5.000000e-01 : f64} : {{.*}} -> tensor<3x2xf32>
  %1 = graft.attention %q, %k, %v, %m {scale = 5.000000e-01 : f64}
      : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x2xf32>, tensor<3x5xi1>) -> tensor<3x2xf32>
  return
}

// CHECK-LABEL: @attention_gradient(
// CHECK-SAME: %[[Q:[^:]+]]:{{[^%]*}}%[[S:[^:]+]]:{{[^%]*}}%[[M:[^:]+]]:{{[^%]*}}%[[D:[^:]+]]:
func.func @attention_gradient(%q: tensor<3x4xf32>, %s: tensor<3xf32>, %m: tensor<3x3xi1>, %d: tensor<3x3xf32>) {
  // CHECK-NEXT: graft.attention_gradient %[[Q]], %[[Q]], %[[Q]] from %[[Q]], %[[S]], %[[S]], %[[M]] dropout %[[D]] {causal, scale
  %0:2 = graft.attention_gradient %q, %q, %q from %q, %s, %s, %m dropout %d {causal, scale = 0.5}
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<3xf32>, tensor<3xf32>,
         tensor<3x3xi1>, tensor<3x3xf32>) -> (tensor<3x4xf32>, tensor<3x4xf32>)
  return
}
