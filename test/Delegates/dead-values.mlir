// RUN: graft-opt %s --split-input-file --graft-tag-constants --graft-partition --graft-outline-delegates \
// RUN:   --remove-dead-values --canonicalize --mlir-print-debuginfo=false | FileCheck %s

// A delegate still owns its weight once an operand ahead of that is gone.
// CHECK-LABEL: @owns(
// CHECK-SAME: %[[W:[^:]*]]:
// CHECK-NEXT: call @pytorch_0(%[[W]]) {graft.owns = [#graft.path<"m.w">]}
!t = tensor<4xf32>
func.func @owns(%w: !t {graft.origin = #graft.parameter<"m.w">}, %x: !t) -> !t {
  %dead = graft.aten "aten.i0.default"(self = %x) : (!t) -> !t
  %0 = graft.aten "aten.i0.default"(self = %w) : (!t) -> !t
  return %0 : !t
}

// -----

// The result that binds a size stays, though nothing reads it.
// CHECK-LABEL: @binds(
// CHECK-NEXT: %[[ROWS:.*]] = call @pytorch_0
// CHECK-NEXT: graft.bind_sizes %[[ROWS]]
// CHECK: graft.aten "aten.nonzero.default"
!t = tensor<?x1xi64, #graft.sizes<s0>>
func.func @binds(%x: tensor<4xf32>) -> !t attributes {graft.symbols = [#graft.symbol<min = 0, max = 4>]} {
  %0 = graft.aten "aten.nonzero.default"(self = %x) : (tensor<4xf32>) -> !t
  %1 = graft.iota 0 -> !t
  return %1 : !t
}
