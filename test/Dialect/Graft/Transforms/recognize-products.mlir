// RUN: graft-opt %s --graft-recognize --mlir-print-debuginfo=false | FileCheck %s

!scores = tensor<3x256xf32>

// Masked scores that only a softmax reads are never stored.
// CHECK-LABEL: @attention(
func.func @attention(%q: tensor<3x8xf32>, %k: tensor<8x256xf32>, %v: tensor<256x8xf32>, %mask: !scores)
    -> tensor<3x8xf32> {
  // CHECK: graft.attention {{.*}} {scale = 2.500000e-01
  // CHECK-NOT: graft.matmul
  %0 = graft.matmul %q, %k : (tensor<3x8xf32>, tensor<8x256xf32>) -> !scores
  %four = graft.full 4.0 : f32 -> !scores
  %1 = graft.binary div %0, %four : !scores
  %2 = graft.binary add %1, %mask : !scores
  %3 = graft.softmax %2 dim 1 : !scores
  %4 = graft.matmul %3, %v : (!scores, tensor<256x8xf32>) -> tensor<3x8xf32>
  return %4 : tensor<3x8xf32>
}

// Weights that the model returns must be computed anyway.
// CHECK-LABEL: @returned(
func.func @returned(%q: tensor<3x8xf32>, %k: tensor<8x256xf32>, %v: tensor<256x8xf32>, %mask: !scores)
    -> (tensor<3x8xf32>, !scores) {
  // CHECK-NOT: graft.attention
  %0 = graft.matmul %q, %k : (tensor<3x8xf32>, tensor<8x256xf32>) -> !scores
  %1 = graft.binary add %0, %mask : !scores
  %2 = graft.softmax %1 dim 1 : !scores
  %3 = graft.matmul %2, %v : (!scores, tensor<256x8xf32>) -> tensor<3x8xf32>
  return %3, %2 : tensor<3x8xf32>, !scores
}

// The scales of two dequantized factors move behind their product.
// CHECK-LABEL: @dequantized(
func.func @dequantized(%a: tensor<2x32xi8>, %as: tensor<2x1xf32>,
                       %w: tensor<5x32xi8> {graft.frozen}, %ws: tensor<5x1xf32> {graft.frozen})
    -> tensor<2x5xf32> {
  // CHECK: %[[SUMS:.*]] = graft.integer_matmul {{.*}} columns
  // CHECK: graft.binary mul %[[SUMS]]
  %0 = graft.cast %a : tensor<2x32xi8> -> tensor<2x32xf32>
  %1 = graft.broadcast %as : tensor<2x1xf32> -> tensor<2x32xf32>
  %x = graft.binary mul %0, %1 : tensor<2x32xf32>
  %2 = graft.cast %w : tensor<5x32xi8> -> tensor<5x32xf32>
  %3 = graft.broadcast %ws : tensor<5x1xf32> -> tensor<5x32xf32>
  %weight = graft.binary mul %2, %3 : tensor<5x32xf32>
  %y = graft.linear %x, %weight : (tensor<2x32xf32>, tensor<5x32xf32>) -> tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}
