// RUN: graft-opt %s --graft-find-key-ranges --cse --mlir-print-debuginfo=false | FileCheck %s

!q = tensor<4x3x8xf32>
!k = tensor<4x256x8xf32>

// Heads and layers that share a mask share its range.
// CHECK-LABEL: @shared(
func.func @shared(%q: !q, %k: !k, %mask: tensor<3x256xi1>) -> !q {
  // CHECK: graft.reduce min {{.*}} -> tensor<1x3xi32>
  // CHECK: graft.reduce max {{.*}} -> tensor<1x3xi32>
  // CHECK: %[[RANGE:.*]] = graft.broadcast {{.*}} -> tensor<4x3x2xi32>
  // CHECK-NEXT: graft.attention {{.*}}, %[[RANGE]] {
  // CHECK-NEXT: graft.attention {{.*}}, %[[RANGE]] {
  %all = graft.broadcast %mask : tensor<3x256xi1> -> tensor<4x3x256xi1>
  %0 = graft.attention %q, %k, %k, %all {scale = 1.0} : (!q, !k, !k, tensor<4x3x256xi1>) -> !q
  %1 = graft.attention %0, %k, %k, %all {scale = 1.0} : (!q, !k, !k, tensor<4x3x256xi1>) -> !q
  return %1 : !q
}

// A float is judged beside the greatest of its row.
// CHECK-LABEL: @float(
func.func @float(%q: !q, %k: !k, %mask: tensor<256xf32>) -> !q {
  // CHECK: graft.reduce max {{.*}} -> tensor<1x1xf32>
  // CHECK: graft.attention {{.*}} tensor<4x3x2xi32>)
  %all = graft.broadcast %mask : tensor<256xf32> -> tensor<4x3x256xf32>
  %0 = graft.attention %q, %k, %k, %all {scale = 1.0} : (!q, !k, !k, tensor<4x3x256xf32>) -> !q
  return %0 : !q
}

// A bias for each score is not worth two more passes.
// CHECK-LABEL: @bias(
func.func @bias(%q: !q, %k: !k, %bias: tensor<4x3x256xf32>) -> !q {
  // CHECK-NEXT: graft.attention
  %0 = graft.attention %q, %k, %k, %bias {scale = 1.0} : (!q, !k, !k, tensor<4x3x256xf32>) -> !q
  return %0 : !q
}

// Nor are a few keys.
// CHECK-LABEL: @few(
func.func @few(%q: !q, %mask: tensor<4x3x3xi1>) -> !q {
  // CHECK-NEXT: graft.attention
  %0 = graft.attention %q, %q, %q, %mask {scale = 1.0} : (!q, !q, !q, tensor<4x3x3xi1>) -> !q
  return %0 : !q
}
