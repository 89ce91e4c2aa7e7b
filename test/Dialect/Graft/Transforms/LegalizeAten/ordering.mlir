// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// A median is the last of the lesser half, unless the row has a NaN.
// CHECK-LABEL: @median(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @median(%x: tensor<2x9xf32>) -> tensor<2xi64> {
  // CHECK: graft.reduce min
  // CHECK: %[[HALF:[a-z0-9_]+]] = graft.argsort %[[X]] : {{.*}} -> tensor<2x5xi64>
  // CHECK: %[[MIDDLE:[a-z0-9_]+]] = graft.slice %[[HALF]] dim 1 from <4>
  // CHECK: graft.select {{.*}}, %[[MIDDLE]]
  %0, %1 = graft.aten "aten.median.dim"(self = %x, dim = 1)
      : (tensor<2x9xf32>) -> (tensor<2xf32>, tensor<2xi64>)
  return %1 : tensor<2xi64>
}

// Integers need no search for a NaN.
// CHECK-LABEL: @whole_median(
func.func @whole_median(%x: tensor<8xi32>) -> tensor<i32> {
  // CHECK-NOT: graft.reduce
  // CHECK: graft.argsort {{.*}} -> tensor<4xi64>
  %0 = graft.aten "aten.nanmedian.default"(self = %x) : (tensor<8xi32>) -> tensor<i32>
  return %0 : tensor<i32>
}
