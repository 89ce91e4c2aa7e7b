// RUN: graft-opt %s -split-input-file -verify-diagnostics | graft-opt --graft-decompose | FileCheck %s

// A convolution is a product with the windows of the padded input.
// CHECK: %[[PADDED:.*]] = graft.materialize {{.*}} tensor<1x2x10xf32>
// CHECK: graft.gather %[[PADDED]]{{.*}} -> tensor<1x2x3x4xf32>
// CHECK: graft.matmul {{.*}}(tensor<1x1x4x6xf32>, tensor<1x1x6x4xf32>)
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x4xf32> {
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  return %0 : tensor<1x4x4xf32>
}

// -----

// A stride is positive.
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x4xf32> {
  // expected-error @+1 {{expects a positive stride}}
  %0 = graft.convolution %x, %w {stride = array<i64: 0>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  return %0 : tensor<1x4x4xf32>
}

// -----

// Groups divide the channels.
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x4xf32> {
  // expected-error @+1 {{expects the groups to divide}}
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 2}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  return %0 : tensor<1x4x4xf32>
}

// -----

// The result has a position for each window.
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x5xf32> {
  // expected-error @+1 {{expects a result of type 'tensor<1x4x4xf32>'}}
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x5xf32>
  return %0 : tensor<1x4x5xf32>
}
