// RUN: graft-opt %s --graft-partition --mlir-print-debuginfo=false > %t
// RUN: FileCheck %s < %t

// Inlining gives back exactly what was outlined.
// RUN: graft-opt %t --graft-outline-delegates --graft-inline-delegates --mlir-print-debuginfo=false | diff - %t

!t = tensor<4xf32>

// Regions form inside branches and loop bodies, and may use values from outside them.
// CHECK-LABEL: @nested
// CHECK:      } do {
// CHECK:        graft.if
// CHECK-NEXT:     graft.delegate "npu"
// CHECK-NEXT:       graft.unary exp
// CHECK-NEXT:       graft.binary add
// CHECK:        } else {
// CHECK-NEXT:     graft.delegate "pytorch"
func.func @nested(%x: !t, %w: !t {graft.frozen}, %c: tensor<i1>) -> !t {
  %r = graft.while (%x : !t) {
  ^bb0(%carried: !t):
    graft.yield %c : tensor<i1>
  } do {
  ^bb0(%carried: !t):
    %next = graft.if %c -> !t {
      %0 = graft.unary exp %carried {graft.claim = "npu"} : !t
      %1 = graft.binary add %0, %w {graft.claim = "npu"} : !t
      graft.yield %1 : !t
    } else {
      %0 = graft.aten "aten.i0.default"(self = %carried) : (!t) -> !t
      graft.yield %0 : !t
    }
    graft.yield %next : !t
  }
  return %r : !t
}

// Claims with one number make one region, even across a host op, and two numbers make two.
// CHECK-LABEL: @numbered
// CHECK:      graft.unary neg
// CHECK-NEXT: graft.delegate "npu"
// CHECK-NEXT:   graft.unary exp
// CHECK-NEXT:   graft.unary sin
// CHECK:      graft.unary abs
// CHECK-NEXT: graft.delegate "npu"
// CHECK-NEXT:   graft.unary cos
func.func @numbered(%x: !t) -> (!t, !t) {
  %0 = graft.unary exp %x {graft.claim = "npu", graft.region = 0} : !t
  %1 = graft.unary abs %0 : !t
  %2 = graft.unary neg %x : !t
  %3 = graft.unary sin %2 {graft.claim = "npu", graft.region = 0} : !t
  %4 = graft.unary cos %1 {graft.claim = "npu", graft.region = 1} : !t
  return %3, %4 : !t, !t
}
