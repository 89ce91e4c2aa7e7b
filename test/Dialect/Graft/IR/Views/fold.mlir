// RUN: graft-opt %s --canonicalize | FileCheck %s

// Two reshapes are one.
// CHECK-LABEL: @reshapes(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @reshapes(%x: tensor<12xf32>) -> tensor<3x4xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.reshape %[[X]] : tensor<12xf32> -> tensor<3x4xf32>
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.reshape %x : tensor<12xf32> -> tensor<2x6xf32>
  %1 = graft.reshape %0 : tensor<2x6xf32> -> tensor<3x4xf32>
  return %1 : tensor<3x4xf32>
}

// Two broadcasts are one.
// CHECK-LABEL: @broadcasts(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @broadcasts(%x: tensor<1xf32>) -> tensor<3x4xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.broadcast %[[X]] : tensor<1xf32> -> tensor<3x4xf32>
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.broadcast %x : tensor<1xf32> -> tensor<4xf32>
  %1 = graft.broadcast %0 : tensor<4xf32> -> tensor<3x4xf32>
  return %1 : tensor<3x4xf32>
}

// Permutations compose in the right order.
// CHECK-LABEL: @permutations(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @permutations(%x: tensor<2x3x4xf32>) -> tensor<3x4x2xf32> {
  // CHECK-NEXT: graft.permute %[[X]] [1, 2, 0]
  %0 = graft.permute %x [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
  %1 = graft.permute %0 [0, 2, 1] : tensor<3x2x4xf32> -> tensor<3x4x2xf32>
  return %1 : tensor<3x4x2xf32>
}

// Views that change nothing vanish.
// CHECK-LABEL: @identities(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @identities(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // CHECK-NEXT: return %[[X]]
  %0 = graft.permute %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %1 = graft.permute %0 [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %2 = graft.slice %1 dim 0 from <0> by 1 : tensor<2x3xf32> -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// A reversal keeps the type, yet changes the tensor.
// CHECK-LABEL: @reversal(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @reversal(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: graft.slice %[[X]] dim 0 from <3> by -1
  %0 = graft.slice %x dim 0 from <3> by -1 : tensor<4xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
