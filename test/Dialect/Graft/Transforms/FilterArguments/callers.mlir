// RUN: graft-opt %s --graft-filter-arguments --split-input-file | FileCheck %s

// A caller passes only what is kept, and rebuilds the results that are not.
// CHECK-LABEL: @caller(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @caller(%x: tensor<4xf32>, %mode: !graft.object) {
  // CHECK: %[[Y:[a-z0-9_]+]] = call @callee(%[[X]]) : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK: %[[NONE:[a-z0-9_]+]] = graft.object unit
  // CHECK: (a = %[[NONE]], b = %[[Y]], c = %[[X]])
  %0, %1, %2 = call @callee(%mode, %x)
      : (!graft.object, tensor<4xf32>) -> (!graft.object, tensor<4xf32>, tensor<4xf32>)
  graft.aten ordered "aten.use.default"(a = %0, b = %1, c = %2)
      : (!graft.object, tensor<4xf32>, tensor<4xf32>) -> ()
  return
}

func.func private @callee(%mode: !graft.object, %x: tensor<4xf32>)
    -> (!graft.object,
        tensor<4xf32>,
        tensor<4xf32> {graft.alias = #graft.alias<input 1, offset = 0>}) {
  %none = graft.object unit
  %0 = graft.unary exp %x : tensor<4xf32>
  return %none, %0, %x : !graft.object, tensor<4xf32>, tensor<4xf32>
}

// -----

// A caller in the IR cannot build a view, so the callee still computes it.
// CHECK-LABEL: @caller_of_view(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @caller_of_view(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  // CHECK: %[[VIEW:[a-z0-9_]+]] = call @view(%[[X]]) : (tensor<4xf32>) -> tensor<2x2xf32>
  // CHECK: return %[[VIEW]]
  %0 = call @view(%x) : (tensor<4xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

func.func private @view(%x: tensor<4xf32>)
    -> (tensor<2x2xf32> {graft.alias = #graft.alias<input 0, offset = 0>}) {
  %0 = graft.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
