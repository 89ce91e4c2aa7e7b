// RUN: graft-opt %s --split-input-file --graft-decompose --convert-graft-to-linalg --graft-fuse \
// RUN:   | FileCheck %s

// Elementwise ops and views make one loop.
// CHECK-LABEL: @chain(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @chain(%x: tensor<4x8xf32>) -> tensor<8x4xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @[[KERNEL:.+]](%[[X]])
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.unary exp %x : tensor<4x8xf32>
  %1 = graft.permute %0 [1, 0] : tensor<4x8xf32> -> tensor<8x4xf32>
  %2 = graft.unary neg %1 : tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}
// CHECK: func.func private @[[KERNEL]]({{.*}}#graft.emitter<loop>
// CHECK: math.exp
// CHECK: graft.permute
// CHECK: arith.negf

// -----

// A product takes its bias, activation and residual as an epilogue.
// CHECK-LABEL: @epilogue(
func.func @epilogue(%x: tensor<8x8xf32>, %w: tensor<8x8xf32>, %b: tensor<8xf32>)
    -> tensor<8x8xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @[[KERNEL:.+]](%
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.linear %x, %w, %b
      : (tensor<8x8xf32>, tensor<8x8xf32>, tensor<8xf32>) -> tensor<8x8xf32>
  %1 = graft.unary tanh %0 : tensor<8x8xf32>
  %2 = graft.binary add %1, %x : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}
// CHECK: func.func private @[[KERNEL]]({{.*}}#graft.emitter<matmul>
// CHECK: "reduction"
// CHECK: math.tanh

// -----

// An epilogue ends at a value that is needed elsewhere.
// CHECK-LABEL: @shared_product(
func.func @shared_product(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  // CHECK-NEXT: %[[PRODUCT:[a-z0-9_]+]] = graft.launch @matmul
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @loop{{.*}}(%[[PRODUCT]])
  // CHECK-NEXT: return %[[PRODUCT]], %[[Y]]
  %0 = graft.matmul %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = graft.unary tanh %0 : tensor<8x8xf32>
  return %0, %1 : tensor<8x8xf32>, tensor<8x8xf32>
}

// -----

// A product reads its operands many times, so they are stored first.
// CHECK-LABEL: @operand(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @operand(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  // CHECK-NEXT: %[[STORED:[a-z0-9_]+]] = graft.launch @loop{{.*}}(%[[X]])
  // CHECK-NEXT: graft.launch @matmul{{.*}}(%[[STORED]], %[[X]])
  %0 = graft.unary exp %x : tensor<8x8xf32>
  %1 = graft.matmul %0, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// -----

// Both reductions of a softmax share one row kernel.
// CHECK-LABEL: @softmax(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @softmax(%x: tensor<2x4x64xf32>) -> tensor<2x4x64xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @[[KERNEL:.+]](%[[X]])
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.softmax %x dim 2 : tensor<2x4x64xf32>
  return %0 : tensor<2x4x64xf32>
}
// CHECK: func.func private @[[KERNEL]]({{.*}}#graft.emitter<row>, graft.row_rank = 2

// -----

// A norm takes in the sum before it.
// CHECK-LABEL: @residual_norm(
func.func @residual_norm(%x: tensor<4x64xf32>, %y: tensor<4x64xf32>, %w: tensor<64xf32>)
    -> tensor<4x64xf32> {
  // CHECK-NEXT: %[[NORM:[a-z0-9_]+]] = graft.launch @row
  // CHECK-NEXT: return %[[NORM]]
  %0 = graft.binary add %x, %y : tensor<4x64xf32>
  %1 = graft.layer_norm %0, %w, %w {epsilon = 1.0e-5}
      : (tensor<4x64xf32>, tensor<64xf32>, tensor<64xf32>) -> tensor<4x64xf32>
  return %1 : tensor<4x64xf32>
}

// -----

// A value that is read at two indices is stored, not computed twice.
// CHECK-LABEL: @two_indices(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @two_indices(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  // CHECK-NEXT: %[[STORED:[a-z0-9_]+]] = graft.launch @[[FIRST:.+]](%[[X]])
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[STORED]])
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.unary neg %x : tensor<8x8xf32>
  %1 = graft.permute %0 [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  %2 = graft.binary add %0, %1 : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}
// CHECK: func.func private @[[FIRST]](
// CHECK: arith.negf
// CHECK-NOT: arith.negf

// -----

// A value that is read twice at one index is inlined.
// CHECK-LABEL: @one_index(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @one_index(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[X]])
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.unary neg %x : tensor<8x8xf32>
  %1 = graft.unary exp %0 : tensor<8x8xf32>
  %2 = graft.binary add %0, %1 : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

// -----

// A view joins every kernel that reads it.
// CHECK-LABEL: @shared_view(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @shared_view(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  // CHECK-NEXT: graft.launch @{{.*}}(%[[X]])
  // CHECK-NEXT: graft.launch @{{.*}}(%[[X]])
  // CHECK-NEXT: return
  %0 = graft.permute %x [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  %1 = graft.unary exp %0 : tensor<8x8xf32>
  %2 = graft.unary neg %0 : tensor<8x8xf32>
  return %1, %2 : tensor<8x8xf32>, tensor<8x8xf32>
}

// -----

// Materializing ends fusion.
// CHECK-LABEL: @materialize(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @materialize(%x: tensor<8xf32>) -> tensor<8xf32> {
  // CHECK-NEXT: %[[STORED:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[X]])
  // CHECK-NEXT: graft.launch @{{.*}}(%[[STORED]])
  %0 = graft.unary neg %x : tensor<8xf32>
  %1 = graft.materialize %0 : tensor<8xf32>
  %2 = graft.unary exp %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}

// -----

// A kernel is named for its module.
// CHECK-LABEL: @name(
func.func @name(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  // CHECK-NEXT: graft.launch @matmul_layers_0_proj(
  %0 = graft.matmul %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      loc(fused<#graft.module<"model.layers[0].proj", "Linear">>["m.py":9:4])
  return %0 : tensor<8x8xf32>
}
