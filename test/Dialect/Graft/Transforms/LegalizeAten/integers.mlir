// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s

// Unsigned integers are computed as wider signed ones, and wrap on the way back.
// CHECK-LABEL: @unsigned(
func.func @unsigned(%x: tensor<4xui8>) -> tensor<4xui8> {
  // CHECK-NEXT: graft.cast %{{.*}} : tensor<4xui8> -> tensor<4xi32>
  // CHECK-NEXT: graft.unary neg
  // CHECK-NEXT: graft.cast %{{.*}} : tensor<4xi32> -> tensor<4xui8>
  %0 = graft.aten "aten.neg.default"(self = %x) : (tensor<4xui8>) -> tensor<4xui8>
  return %0 : tensor<4xui8>
}

// A divisor is checked unless it is known.
// CHECK-LABEL: @division(
func.func @division(%x: tensor<4xi64>) -> tensor<4xi64> {
  // CHECK-NOT: graft.check
  // CHECK: graft.binary rem
  %0 = graft.aten "aten.fmod.Scalar"(self = %x, other = 3) : (tensor<4xi64>) -> tensor<4xi64>
  // CHECK: graft.check %{{.*}} "ZeroDivisionError"
  %1 = graft.aten "aten.fmod.Tensor"(self = %x, other = %0)
      : (tensor<4xi64>, tensor<4xi64>) -> tensor<4xi64>
  return %1 : tensor<4xi64>
}
