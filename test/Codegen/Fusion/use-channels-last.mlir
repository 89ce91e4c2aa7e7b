// RUN: graft-opt %s --graft-use-channels-last | FileCheck %s

!x = tensor<1x8x5x5xf32>

// Only the padded input and the larger filter are stored. The activation keeps
// the channels innermost, so the second layer reads it as it is.
// CHECK-LABEL: @layers(
func.func @layers(%x: !x, %wide: tensor<8x8x3x3xf32>, %point: tensor<8x8x1x1xf32>) -> !x {
  // CHECK: graft.materialize %{{.*}} : tensor<1x7x7x8xf32>
  // CHECK: graft.materialize %{{.*}} : tensor<8x72xf32>
  // CHECK: %[[FIRST:.*]] = graft.linear {{.*}} (tensor<1x5x5x72xf32>, tensor<8x72xf32>)
  %0 = graft.convolution %x, %wide {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!x, tensor<8x8x3x3xf32>) -> !x
  // CHECK-NEXT: graft.unary relu %[[FIRST]] : tensor<1x5x5x8xf32>
  %1 = graft.unary relu %0 : !x
  // CHECK-NOT: materialize
  // CHECK: %[[SECOND:.*]] = graft.linear
  // CHECK-NEXT: graft.permute %[[SECOND]] [0, 3, 1, 2]
  %2 = graft.convolution %1, %point {stride = array<i64: 1, 1>, padding = array<i64: 0, 0>,
      dilation = array<i64: 1, 1>, groups = 1} : (!x, tensor<8x8x1x1xf32>) -> !x
  return %2 : !x
}

// A convolution with groups is left.
// CHECK-LABEL: @grouped(
func.func @grouped(%x: !x, %w: tensor<8x1x1x1xf32>) -> !x {
  // CHECK-NEXT: graft.convolution
  %0 = graft.convolution %x, %w {stride = array<i64: 1, 1>, padding = array<i64: 0, 0>,
      dilation = array<i64: 1, 1>, groups = 8} : (!x, tensor<8x1x1x1xf32>) -> !x
  return %0 : !x
}
