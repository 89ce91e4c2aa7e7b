// RUN: graft-opt %s --graft-export-linalg --mlir-print-debuginfo=false --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=graft

// The leading dimensions of a product become one batch, and halves add up in f32.
// CHECK-LABEL: @matmul
// CHECK: tensor.collapse_shape {{.*}} {{\[}}[0, 1], [2], [3]]
// CHECK: linalg.batch_matmul {{.*}} -> tensor<6x4x4xf32>
// CHECK: arith.truncf
!h = tensor<2x3x4x4xf16>
func.func @matmul(%x: !h) -> !h {
  %0 = graft.matmul %x, %x : (!h, !h) -> !h
  return %0 : !h
}

// A layer is made of named ops.
// CHECK-LABEL: @layer
// CHECK: %[[W:.*]] = linalg.transpose ins(%arg1
// CHECK: linalg.matmul ins(%arg0, %[[W]]
// CHECK: linalg.broadcast ins(%arg2
// CHECK: %[[SOFT:.*]] = linalg.softmax dimension(1)
// CHECK: linalg.reduce { arith.maximumf } ins(%[[SOFT]] {{.*}} dimensions = [0]
func.func @layer(%x: tensor<2x3xf32>, %w: tensor<2x3xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %0 = graft.linear %x, %w, %b : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %1 = graft.softmax %0 dim 1 : tensor<2x2xf32>
  %2 = graft.reduce max %1 [0] : tensor<2x2xf32> -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// Padding is an op of its own, and reaches as far as a pool's last window.
// CHECK-LABEL: @windows
// CHECK: tensor.pad %arg0 low[0, 0, 1] high[0, 0, 1]
// CHECK: %[[CONV:.*]] = linalg.conv_1d_ncw_fcw {{.*}} strides = dense<2>
// CHECK: tensor.pad %[[CONV]] low[0, 0, 0] high[0, 0, 1]
// CHECK: linalg.pooling_ncw_max
func.func @windows(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x2xf32> {
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  %1 = graft.pool max %0 {window = array<i64: 1, 1, 3>, stride = array<i64: 1, 1, 2>,
                          padding = array<i64: 0, 0, 0>, dilation = array<i64: 1, 1, 1>}
      : tensor<1x4x4xf32> -> tensor<1x4x2xf32>
  return %1 : tensor<1x4x2xf32>
}

// An index from data is clamped, and one that only counts is the loop's.
// CHECK-LABEL: @gather
// CHECK: %[[BELOW:.*]] = arith.minsi
// CHECK: %[[INSIDE:.*]] = arith.maxsi %[[BELOW]]
// CHECK: %[[ROW:.*]] = arith.index_cast %[[INSIDE]]
// CHECK: %[[COLUMN:.*]] = linalg.index 1
// CHECK: tensor.extract %arg0[%[[ROW]], %[[COLUMN]]]
func.func @gather(%table: tensor<9x4xf32>, %rows: tensor<2x4xi64>) -> tensor<2x4xf32> {
  %0 = graft.iota 1 -> tensor<2x4xi64>
  %1 = graft.gather %table[%rows, %0] : (tensor<9x4xf32>, tensor<2x4xi64>, tensor<2x4xi64>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// A symbol is solved for from an argument's size.
// CHECK-LABEL: @sizes
// CHECK-SAME: source.sizes = ["2 * s0"]
// CHECK-SAME: source.guards = ["1 <= s0 <= 8"]
// CHECK: %[[DIM:.*]] = tensor.dim %arg0
// CHECK: %[[S0:.*]] = arith.divsi %[[DIM]], %c2
// CHECK: tensor.expand_shape %arg0 {{.*}} output_shape [%[[S0]], 2] : tensor<?xf32> into tensor<?x2xf32>
!flat = tensor<?xf32, #graft.sizes<2 * s0>>
!pairs = tensor<?x2xf32, #graft.sizes<s0>>
func.func @sizes(%x: !flat) -> !pairs attributes {graft.symbols = [#graft.symbol<min = 1, max = 8>]} {
  %0 = graft.reshape %x : !flat -> !pairs
  return %0 : !pairs
}

// CHECK-LABEL: @branch
// CHECK: %[[TRUTH:.*]] = tensor.extract %arg0[]
// CHECK: scf.if %[[TRUTH]] -> (tensor<4xf32>)
// CHECK: arith.negf
// CHECK: } else {
// CHECK-NEXT: scf.yield %arg1
func.func @branch(%c: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graft.if %c -> tensor<4xf32> {
    %1 = graft.unary neg %x : tensor<4xf32>
    graft.yield %1 : tensor<4xf32>
  } else {
    graft.yield %x : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

// Arithmetic takes no unsigned type, so such a tensor keeps only its bits.
// CHECK-LABEL: @unsigned(%arg0: tensor<4xi8>
// CHECK-NOT: unrealized
// CHECK: arith.extui
func.func @unsigned(%x: tensor<4xui8>) -> tensor<4xf32> {
  %0 = graft.cast %x : tensor<4xui8> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A literal of truth values has a byte for each.
// CHECK-LABEL: @truths
// CHECK: arith.constant dense<[true, false, true]>
func.func @truths(%c: tensor<3xi1> {graft.origin = #graft.constant<"net.c">,
                                    graft.value = dense<[1, 0, 1]> : tensor<3xi8>}) -> tensor<3xi1> {
  return %c : tensor<3xi1>
}
