// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s

// A float that Python computes from a size becomes f64 arithmetic.
// CHECK-LABEL: @root(
func.func @root(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NOT: graft.aten
  // CHECK: graft.binary pow {{.*}} : tensor<f64>
  // CHECK-NOT: graft.aten
  // CHECK: return
  %size = graft.size <4>
  %0 = graft.aten "python._operator.pow"("0" = %size, "1" = 0.5 : f64) : (i64) -> !graft.object
  %1 = graft.aten "aten.div.Tensor"(self = %x, other = %0) : (tensor<4xf32>, !graft.object) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// Python's integers have no bounds, so they stay with it.
// CHECK-LABEL: @whole(
func.func @whole(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: "aten.div.Tensor"{{.*}}a Python value
  %size = graft.size <4>
  %0 = graft.aten "python._operator.pow"("0" = %size, "1" = 99) : (i64) -> !graft.object
  %1 = graft.aten "aten.div.Tensor"(self = %x, other = %0) : (tensor<4xf32>, !graft.object) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
