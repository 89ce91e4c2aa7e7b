// RUN: graft-opt %s --mlir-print-debuginfo=false | graft-opt --mlir-print-debuginfo=false | FileCheck %s

!t = tensor<4xf32>

// A branch, its checks and an argument guard keep their fields.
// CHECK-LABEL: @branch(
// CHECK-SAME: %[[C:[^:]+]]: tensor<i1>, %[[X:[^:]+]]:
// CHECK-SAME: #graft.argument_guard<rank of "x", "x.dim() == 1 (m.py:3)">
func.func @branch(%c: tensor<i1>, %x: !t) -> !t
    attributes {graft.guards = [#graft.argument_guard<rank of "x", "x.dim() == 1 (m.py:3)">]} {
  // CHECK: graft.if %[[C]] -> tensor<4xf32> {
  // CHECK-NEXT: graft.check %[[C]] "bad" raises "builtins.ValueError"
  // CHECK: } else {
  // CHECK: graft.check late %[[C]] "worse"
  %0 = graft.if %c -> !t {
    graft.check %c "bad" raises "builtins.ValueError"
    graft.yield %x : !t
  } else {
    graft.yield %x : !t
  }
  graft.check late %c "worse"
  return %0 : !t
}

// A loop keeps what it carries, and both regions.
// CHECK-LABEL: @loop(
func.func @loop(%c: tensor<i1>, %x: !t) -> !t {
  // CHECK: graft.while (%{{.*}}, %{{.*}} : tensor<i1>, tensor<4xf32>) {
  // CHECK: } do {
  %0:2 = graft.while (%c, %x : tensor<i1>, !t) {
  ^bb0(%more: tensor<i1>, %y: !t):
    graft.yield %more : tensor<i1>
  } do {
  ^bb0(%more: tensor<i1>, %y: !t):
    %1 = graft.unary not %more : tensor<i1>
    graft.yield %1, %y : tensor<i1>, !t
  }
  return %0#1 : !t
}
