// RUN: graft-opt %s --graft-split-reductions --cse | FileCheck %s

// One long row becomes many, in f32.
// CHECK-LABEL: @row(
func.func @row(%x: tensor<1048576xf16>) -> tensor<f16> {
  // CHECK: %[[PARTS:.*]] = graft.reduce add %{{.*}} [1] : tensor<64x16384xf32>
  // CHECK: graft.reduce add %[[PARTS]] [0]
  %0 = graft.reduce add %x [0] : tensor<1048576xf16> -> tensor<f16>
  return %0 : tensor<f16>
}

// A length that does not divide is padded with what changes nothing.
// CHECK-LABEL: @columns(
func.func @columns(%x: tensor<10007x8xf32>) -> tensor<8xf32> {
  // CHECK: graft.full 0xFF800000
  // CHECK: graft.reduce max %{{.*}} [1] : tensor<4x2502x8xf32>
  %0 = graft.reduce max %x [0] : tensor<10007x8xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// Many rows fill the GPU as they are.
// CHECK-LABEL: @many(
func.func @many(%x: tensor<512x1048576xf32>) -> tensor<512xf32> {
  // CHECK-NEXT: graft.reduce
  // CHECK-NEXT: return
  %0 = graft.reduce add %x [1] : tensor<512x1048576xf32> -> tensor<512xf32>
  return %0 : tensor<512xf32>
}
