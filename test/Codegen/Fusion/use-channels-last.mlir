// RUN: graft-opt %s --graft-use-channels-last | FileCheck %s

!x = tensor<1x8x5x5xf32>

// Only the padded input and the larger filter are stored. The activation keeps
// the channels innermost, so the second layer reads it as it is.
// CHECK-LABEL: @layers(
func.func @layers(%x: !x, %wide: tensor<24x8x3x3xf32>, %point: tensor<8x24x1x1xf32>) -> !x {
  // CHECK: graft.materialize %{{.*}} : tensor<24x72xf32>
  // CHECK: %[[PADDED:.*]] = graft.materialize %{{.*}} : tensor<1x7x7x8xf32>
  // CHECK: %[[FIRST:.*]] = graft.channels_last_convolution %[[PADDED]], {{.*}} padding = array<i64: 0, 0>
  %0 = graft.convolution %x, %wide {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!x, tensor<24x8x3x3xf32>) -> tensor<1x24x5x5xf32>
  // CHECK-NEXT: graft.unary relu %[[FIRST]] : tensor<1x5x5x24xf32>
  %1 = graft.unary relu %0 : tensor<1x24x5x5xf32>
  // CHECK-NOT: materialize
  // CHECK: graft.matmul {{.*}} (tensor<25x24xf32>, tensor<24x8xf32>)
  // CHECK-NEXT: %[[SECOND:.*]] = graft.reshape
  // CHECK-NEXT: graft.permute %[[SECOND]] [0, 3, 1, 2]
  %2 = graft.convolution %1, %point {stride = array<i64: 1, 1>, padding = array<i64: 0, 0>,
      dilation = array<i64: 1, 1>, groups = 1} : (tensor<1x24x5x5xf32>, tensor<8x24x1x1xf32>) -> !x
  return %2 : !x
}

// A pad on one side joins the convolution. What follows keeps the layout through a slice, and
// views that move nothing become one reshape.
// CHECK-LABEL: @views(
func.func @views(%x: tensor<1x8x9xf32>, %w: tensor<8x1x3xf32>) -> (tensor<1x4x8xf32>, tensor<8x8xf32>) {
  %zeros = graft.full 0.0 : f32 -> tensor<1x8x1xf32>
  %padded = graft.concat %x, %zeros dim 2 : (tensor<1x8x9xf32>, tensor<1x8x1xf32>) -> tensor<1x8x10xf32>
  // CHECK-NOT: graft.concat
  // CHECK: %[[Y:.*]] = graft.channels_last_convolution {{.*}} padding = array<i64: 0>, padding_after = array<i64: 1>
  %0 = graft.convolution %padded, %w {stride = array<i64: 1>, padding = array<i64: 0>,
      dilation = array<i64: 1>, groups = 8} : (tensor<1x8x10xf32>, tensor<8x1x3xf32>) -> tensor<1x8x8xf32>
  %half = graft.slice %0 dim 1 from <4> by 1 : tensor<1x8x8xf32> -> tensor<1x4x8xf32>
  // CHECK: graft.unary exp %{{.*}} : tensor<1x8x4xf32>
  %1 = graft.unary exp %half : tensor<1x4x8xf32>
  %flat = graft.reshape %0 : tensor<1x8x8xf32> -> tensor<8x8xf32>
  // CHECK: %[[TOKENS:.*]] = graft.reshape %[[Y]] : tensor<1x8x8xf32> -> tensor<8x8xf32>
  // CHECK-NEXT: return %{{.*}}, %[[TOKENS]]
  %2 = graft.permute %flat [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  return %1, %2 : tensor<1x4x8xf32>, tensor<8x8xf32>
}

// A depthwise convolution keeps its padding, and so does the pool that follows it.
// CHECK-LABEL: @depthwise(
func.func @depthwise(%x: !x, %w: tensor<8x1x3x3xf32>) -> !x {
  // CHECK: %[[FILTERS:.*]] = graft.materialize %{{.*}} : tensor<9x8xf32>
  // CHECK: %[[Y:.*]] = graft.channels_last_convolution %{{.*}}, %[[FILTERS]] {{.*}} groups = 8 : i64, padding = array<i64: 1, 1>
  %0 = graft.convolution %x, %w {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 8} : (!x, tensor<8x1x3x3xf32>) -> !x
  // CHECK-NEXT: graft.pool max %[[Y]] {{.*}} padding = array<i64: 0, 1, 1, 0>, {{.*}} window = array<i64: 1, 3, 3, 1>
  %1 = graft.pool max %0 {window = array<i64: 1, 1, 3, 3>, stride = array<i64: 1, 1, 1, 1>,
      padding = array<i64: 0, 0, 1, 1>, dilation = array<i64: 1, 1, 1, 1>} : !x -> !x
  return %1 : !x
}

// Padding along the vectors is stored.
// CHECK-LABEL: @rows(
func.func @rows(%x: tensor<8xf32>) -> tensor<8xf32> {
  // CHECK: %[[PADDED:.*]] = graft.materialize %{{.*}} : tensor<10xf32>
  // CHECK: graft.pool add %[[PADDED]] {{.*}} padding = array<i64: 0>
  %0 = graft.pool add %x {window = array<i64: 3>, stride = array<i64: 1>, padding = array<i64: 1>,
      dilation = array<i64: 1>} : tensor<8xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
