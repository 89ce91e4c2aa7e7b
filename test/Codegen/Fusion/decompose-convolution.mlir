// RUN: graft-opt %s --graft-decompose | FileCheck %s

// A convolution is a product with the windows of the padded input.
// CHECK: %[[PADDED:.*]] = graft.materialize {{.*}} tensor<1x2x10xf32>
// CHECK: graft.gather %[[PADDED]]{{.*}} -> tensor<1x2x3x4xf32>
// CHECK: graft.matmul {{.*}}(tensor<1x1x4x6xf32>, tensor<1x1x6x4xf32>)
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x4xf32> {
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  return %0 : tensor<1x4x4xf32>
}
