// RUN: graft-opt %s | graft-opt | FileCheck %s

// A scan, a partial sort and a combining scatter keep their fields.
// CHECK-LABEL: @ordering(
func.func @ordering(%x: tensor<6xf32>, %i: tensor<6xi64>) {
  // CHECK: graft.scan max %{{.*}} dim 0 : tensor<6xf32>
  %0 = graft.scan max %x dim 0 : tensor<6xf32>
  // CHECK: graft.argsort descending %{{.*}} : tensor<6xf32> -> tensor<2xi64>
  %1 = graft.argsort descending %x : tensor<6xf32> -> tensor<2xi64>
  // CHECK: graft.scatter %{{.*}} into %{{.*}}] wrap with add
  %2 = graft.scatter %x into %x[%i] wrap with add
      : (tensor<6xf32>, tensor<6xf32>, tensor<6xi64>) -> tensor<6xf32>
  return
}
