// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// Dimensions are made positive and sorted.
// CHECK-LABEL: @sum(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @sum(%x: tensor<2x3x4xf32>) -> tensor<3xf32> {
  // CHECK: graft.reduce add %[[X]] [0, 2]
  %0 = graft.aten "aten.sum.dim_IntList"(self = %x, dim = [-1, 0])
      : (tensor<2x3x4xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// Booleans are counted in the result's type.
// CHECK-LABEL: @count(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @count(%x: tensor<2x3xi1>) -> tensor<i64> {
  // CHECK: %[[WIDE:[a-z0-9_]+]] = graft.cast %[[X]] : {{.*}} -> tensor<2x3xi64>
  // CHECK: graft.reduce add %[[WIDE]] [0, 1]
  %0 = graft.aten "aten.sum.default"(self = %x) : (tensor<2x3xi1>) -> tensor<i64>
  return %0 : tensor<i64>
}

// A mean divides by a count that may be symbolic.
// CHECK-LABEL: @mean(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @mean(%x: tensor<2x?xf32, #graft.sizes<s0>>)
    -> tensor<2x1xf32>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK: graft.reduce add %[[X]] [1]
  // CHECK: %[[COUNT:[a-z0-9_]+]] = graft.full #graft.size<s0> -> tensor<2x1xf32>
  // CHECK: graft.binary div {{.*}}, %[[COUNT]]
  %0 = graft.aten "aten.mean.dim"(self = %x, dim = [1], keepdim = true)
      : (tensor<2x?xf32, #graft.sizes<s0>>) -> tensor<2x1xf32>
  return %0 : tensor<2x1xf32>
}

// Softmax stays whole.
// CHECK-LABEL: @softmax(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @softmax(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // CHECK: %[[PLAIN:[a-z0-9_]+]] = graft.softmax %[[X]] dim 1 :
  // CHECK: graft.softmax %[[PLAIN]] dim 0 safe
  %0 = graft.aten "aten._softmax.default"(self = %x, dim = -1)
      : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %1 = graft.aten "aten._safe_softmax.default"(self = %0, dim = 0)
      : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// A norm over several dimensions flattens them, and gets a neutral weight and bias.
// CHECK-LABEL: @layer_norm(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @layer_norm(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  // CHECK: %[[ROWS:[a-z0-9_]+]] = graft.reshape %[[X]] : {{.*}} -> tensor<2x12xf32>
  // CHECK: %[[ONES:[a-z0-9_]+]] = graft.full 1.000000e+00
  // CHECK: %[[ZEROS:[a-z0-9_]+]] = graft.full 0.000000e+00
  // CHECK: graft.layer_norm %[[ROWS]], %[[ONES]], %[[ZEROS]] {epsilon = 2.500000e-01 : f64}
  %0 = graft.aten "aten.layer_norm.default"(input = %x, normalized_shape = [3, 4], eps = 0.25)
      : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return %0 : tensor<2x3x4xf32>
}
