// RUN: graft-opt %s --cse | FileCheck %s

// Equal operators without effects merge.
// CHECK-LABEL: @pure(
func.func @pure(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  // CHECK: %[[Y:[a-z0-9_]+]] = graft.aten "aten.i0.default"(
  // CHECK-NEXT: return %[[Y]], %[[Y]]
  %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// Ordered operators are neither merged nor removed.
// CHECK-LABEL: @ordered(
func.func @ordered() -> tensor<4xf32> {
  // CHECK: graft.aten ordered "aten.rand.default"(
  // CHECK-NEXT: %[[SECOND:[a-z0-9_]+]] = graft.aten ordered "aten.rand.default"(
  // CHECK-NEXT: return %[[SECOND]]
  %0 = graft.aten ordered "aten.rand.default"() : () -> tensor<4xf32>
  %1 = graft.aten ordered "aten.rand.default"() : () -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
