// RUN: graft-opt %s --graft-narrow-gathers | FileCheck %s

!all = tensor<999xf32>
!few = tensor<2xf32>

// A chain of elementwise ops is computed for the gathered elements alone.
// CHECK-LABEL: @chain(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @chain(%x: !all, %i: tensor<2xi64>) -> !few {
  // CHECK-NEXT: %[[FEW:.*]] = graft.gather %[[X]]
  // CHECK-NEXT: graft.unary exp %[[FEW]] : tensor<2xf32>
  // CHECK-NEXT: graft.unary neg {{.*}} : tensor<2xf32>
  // CHECK-NEXT: return
  %0 = graft.unary exp %x : !all
  %1 = graft.unary neg %0 : !all
  %2 = graft.gather %1[%i] : (!all, tensor<2xi64>) -> !few
  return %2 : !few
}

// What is stored anyway is gathered from.
// CHECK-LABEL: @returned(
func.func @returned(%x: !all, %i: tensor<2xi64>) -> (!few, !all) {
  // CHECK-NEXT: %[[ALL:.*]] = graft.unary exp
  // CHECK-NEXT: graft.gather %[[ALL]]
  %0 = graft.unary exp %x : !all
  %1 = graft.gather %0[%i] : (!all, tensor<2xi64>) -> !few
  return %1, %0 : !few, !all
}
