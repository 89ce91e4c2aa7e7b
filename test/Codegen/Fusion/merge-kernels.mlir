// RUN: graft-opt %s --graft-merge-kernels | FileCheck %s --implicit-check-not=@twin

// Kernels merge unless their bodies or their strides differ.
// CHECK-LABEL: @forward(
func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: graft.launch @first(
  // CHECK-NEXT: graft.launch @first(
  // CHECK-NEXT: graft.launch @other_body(
  // CHECK-NEXT: graft.launch @other_strides(
  %0 = graft.launch @first(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.launch @twin(%0) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = graft.launch @other_body(%1) : (tensor<4xf32>) -> tensor<4xf32>
  %3 = graft.launch @other_strides(%2) : (tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

func.func private @first(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @twin(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @other_body(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.unary sin %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @other_strides(%x: tensor<4xf32> {graft.strides = #graft.sizes<2>})
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
