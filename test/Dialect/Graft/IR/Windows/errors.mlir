// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A pool has an entry for each dimension.
func.func @f(%x: tensor<2x8xf32>) {
  // expected-error @below {{expects a positive window, stride and dilation}}
  %0 = graft.pool max %x {window = array<i64: 3>, stride = array<i64: 1>, padding = array<i64: 0>,
      dilation = array<i64: 1>} : tensor<2x8xf32> -> tensor<2x6xf32>
  return
}

// -----

// A pool combines as a reduction does.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{cannot reduce with 'sub'}}
  %0 = graft.pool sub %x {window = array<i64: 3>, stride = array<i64: 1>, padding = array<i64: 0>,
      dilation = array<i64: 1>} : tensor<8xf32> -> tensor<6xf32>
  return
}

// -----

// The weight has a row for each position and channel of a group.
func.func @f(%x: tensor<1x8x2xf32>, %w: tensor<6x4xf32>) {
  // expected-error @below {{expects a weight of type 'tensor<3x4xf32>'}}
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 1>, dilation = array<i64: 1>, groups = 2}
      : (tensor<1x8x2xf32>, tensor<6x4xf32>) -> tensor<1x8x4xf32>
  return
}

// -----

// Groups divide the channels.
func.func @f(%x: tensor<1x8x2xf32>, %w: tensor<6x4xf32>) {
  // expected-error @below {{the groups to divide the channels}}
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 1>, dilation = array<i64: 1>, groups = 4}
      : (tensor<1x8x2xf32>, tensor<6x4xf32>) -> tensor<1x8x4xf32>
  return
}

// -----

// Halves are widened first.
func.func @f(%x: tensor<1x8x2xf16>, %w: tensor<6x4xf16>) {
  // expected-error @below {{expects f32 or f64}}
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x8x2xf16>, tensor<6x4xf16>) -> tensor<1x8x4xf16>
  return
}
