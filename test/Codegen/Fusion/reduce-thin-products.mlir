// RUN: graft-opt %s --graft-reduce-thin-products | FileCheck %s

// A matrix times a column reduces along the matrix's rows.
// CHECK-LABEL: @column(
func.func @column(%a: tensor<8x16xf32>, %v: tensor<16x1xf32>) -> tensor<8x1xf32> {
  // CHECK-NOT: graft.matmul
  // CHECK: %[[TERMS:[a-z0-9_]+]] = graft.binary mul {{.*}} : tensor<8x1x16xf32>
  // CHECK: graft.reduce add %[[TERMS]] [2]
  %0 = graft.matmul %a, %v : (tensor<8x16xf32>, tensor<16x1xf32>) -> tensor<8x1xf32>
  return %0 : tensor<8x1xf32>
}

// A row times a matrix reduces down the columns, so the matrix is read in order.
// CHECK-LABEL: @row(
func.func @row(%v: tensor<1x16xf32>, %a: tensor<16x8xf32>) -> tensor<1x8xf32> {
  // CHECK-NOT: graft.permute
  // CHECK: %[[TERMS:[a-z0-9_]+]] = graft.binary mul {{.*}} : tensor<1x16x8xf32>
  // CHECK: graft.reduce add %[[TERMS]] [1]
  %0 = graft.matmul %v, %a : (tensor<1x16xf32>, tensor<16x8xf32>) -> tensor<1x8xf32>
  return %0 : tensor<1x8xf32>
}

// A transposed weight is read along its own rows.
// CHECK-LABEL: @transposed(
func.func @transposed(%v: tensor<1x16xf32>, %w: tensor<8x16xf32>) -> tensor<1x8xf32> {
  // CHECK: %[[TERMS:[a-z0-9_]+]] = graft.binary mul {{.*}} : tensor<1x8x16xf32>
  // CHECK: graft.reduce add %[[TERMS]] [2]
  %0 = graft.permute %w [1, 0] : tensor<8x16xf32> -> tensor<16x8xf32>
  %1 = graft.matmul %v, %0 : (tensor<1x16xf32>, tensor<16x8xf32>) -> tensor<1x8xf32>
  return %1 : tensor<1x8xf32>
}

// A product of matrices stays.
// CHECK-LABEL: @matrices(
// CHECK-SAME: %[[A:[^:]+]]:
func.func @matrices(%a: tensor<32x32xf32>) -> tensor<32x32xf32> {
  // CHECK-NEXT: graft.matmul %[[A]], %[[A]]
  %0 = graft.matmul %a, %a : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}

// So does one with a packed matrix.
// CHECK-LABEL: @packed(
// CHECK-SAME: %[[V:[^:]+]]:
func.func @packed(%v: tensor<1x16xf32>, %a: tensor<16x8xf32>) -> tensor<1x8xf32> {
  // CHECK: graft.matmul %[[V]],
  %0 = graft.materialize %a : tensor<16x8xf32>
  %1 = graft.matmul %v, %0 : (tensor<1x16xf32>, tensor<16x8xf32>) -> tensor<1x8xf32>
  return %1 : tensor<1x8xf32>
}
