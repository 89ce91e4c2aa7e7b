// RUN: graft-opt %s --split-input-file --graft-compile --mlir-print-debuginfo=false | FileCheck %s

// What every round reads keeps its slot to the end of the loop, and a late check comes last.
// CHECK-LABEL: plan.program
// CHECK: %[[LIMIT:[a-z0-9_]+]] = plan.alloc scratch slot 0
// CHECK-NOT: slot 0
// CHECK: plan.launch {{.*}} -> %[[LIMIT]]
// CHECK: plan.while %[[MORE:[a-z0-9_]+]] {
// CHECK-NEXT: plan.launch {{.*}}%[[LIMIT]]) -> %[[MORE]]
// CHECK-NEXT: } do {
// CHECK: plan.check %{{.*}} "bad"
// CHECK-NEXT: }
func.func @f(%x: tensor<4xf32>, %c: tensor<i1>) -> tensor<4xf32> {
  graft.check late %c "bad"
  %limit = graft.reduce add %x [0] : tensor<4xf32> -> tensor<f32>
  %0 = graft.while (%x : tensor<4xf32>) {
  ^bb0(%a: tensor<4xf32>):
    %most = graft.reduce max %a [0] : tensor<4xf32> -> tensor<f32>
    %more = graft.compare lt %most, %limit : tensor<f32> -> tensor<i1>
    graft.yield %more : tensor<i1>
  } do {
  ^bb0(%a: tensor<4xf32>):
    %1 = graft.scan add %a dim 0 : tensor<4xf32>
    graft.yield %1 : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

// -----

// Each public function is an entry point, and what one writes is frozen in none.
// CHECK-LABEL: plan.program
// CHECK-NEXT: plan.input "m.b" static :
// CHECK: entry = "read"
// CHECK: plan.input "m.b" written
// CHECK: entry = "write"
func.func @read(%b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">}) -> tensor<4xf32> {
  %0 = graft.unary exp %b : tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func @write(%b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">}) {
  %0 = graft.unary neg %b : tensor<4xf32>
  return %0 : tensor<4xf32>
}
