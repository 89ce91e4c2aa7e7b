// RUN: graft-opt %s --graft-legalize-aten --canonicalize | FileCheck %s --implicit-check-not=graft.aten

!z = tensor<4xcomplex<f32>>

// Only what enters and leaves is complex.
// CHECK-LABEL: @chain(
// CHECK-COUNT-2: graft.complex_part
// CHECK-NOT: graft.complex
// CHECK: graft.binary mul
// CHECK-NOT: graft.complex_part
// CHECK: graft.complex %
// CHECK-NEXT: return
func.func @chain(%x: !z) -> !z {
  %0 = graft.aten "aten.neg.default"(self = %x) : (!z) -> !z
  %1 = graft.aten "aten.mul.Tensor"(self = %0, other = %0) : (!z, !z) -> !z
  return %1 : !z
}
