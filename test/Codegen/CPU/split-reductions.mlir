// RUN: graft-opt %s --graft-set-target=target=cpu --graft-split-reductions --canonicalize | FileCheck %s

// One thread would add up all the rows of a bias's gradient.
// CHECK-LABEL: @columns(
func.func @columns(%x: tensor<16384x64xf32>) -> tensor<64xf32> {
  // CHECK: %[[PARTS:.*]] = graft.reduce add %{{.*}} [1] : tensor<64x256x64xf32>
  // CHECK: graft.reduce add %[[PARTS]] [0]
  %0 = graft.reduce add %x [0] : tensor<16384x64xf32> -> tensor<64xf32>
  return %0 : tensor<64xf32>
}

// A deep product is a batch of shallower ones, and their sum.
// CHECK-LABEL: @deep(
func.func @deep(%x: tensor<64x8192xf32>, %y: tensor<8192x64xf32>) -> tensor<64x64xf32> {
  // CHECK: %[[PARTS:.*]] = graft.matmul {{.*}} -> tensor<4x64x64xf32>
  // CHECK: graft.reduce add %[[PARTS]] [0]
  %0 = graft.matmul %x, %y : (tensor<64x8192xf32>, tensor<8192x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
