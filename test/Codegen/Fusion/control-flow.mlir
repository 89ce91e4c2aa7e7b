// RUN: graft-opt %s --split-input-file --convert-graft-to-linalg --graft-fuse \
// RUN:   --graft-assign-destinations --mlir-print-debuginfo=false | FileCheck %s

// Both arms fill one memory, and each has its own copy of a view from outside.
// CHECK-LABEL: @arms(
// CHECK-SAME: %[[C:[^:]+]]: tensor<i1>, %[[X:[^:]+]]:
func.func @arms(%c: tensor<i1>, %x: tensor<2x2xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: %[[MEMORY:[a-z0-9_]+]] = graft.alloc
  // CHECK-NEXT: graft.if %[[C]]
  // CHECK-NEXT: graft.launch @{{.*}}(%[[X]]) into %[[MEMORY]]
  // CHECK: } else {
  // CHECK-NEXT: graft.launch @{{.*}}(%[[X]]) into %[[MEMORY]]
  %flat = graft.reshape %x : tensor<2x2xf32> -> tensor<4xf32>
  %0 = graft.if %c -> tensor<4xf32> {
    %1 = graft.unary exp %flat : tensor<4xf32>
    graft.yield %1 : tensor<4xf32>
  } else {
    %1 = graft.unary neg %flat : tensor<4xf32>
    graft.yield %1 : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

// -----

// A cache that one arm updates is copied by neither.
// CHECK-LABEL: @cache(
// CHECK-SAME: %[[CACHE:[^:]+]]:
func.func @cache(%cache: tensor<64xf32> {graft.origin = #graft.buffer<"m.cache">},
                 %c: tensor<i1>, %x: tensor<1xf32>, %i: tensor<1xi64>)
    -> (tensor<64xf32> {graft.writes = #graft.path<"m.cache">}) {
  // CHECK-NEXT: graft.if
  // CHECK-NEXT: graft.launch @scatter{{.*}} into %[[CACHE]]
  // CHECK-NEXT: graft.yield
  // CHECK-NEXT: } else {
  // CHECK-NEXT: graft.yield %[[CACHE]]
  // CHECK-NEXT: }
  // CHECK-NEXT: return
  %0 = graft.if %c -> tensor<64xf32> {
    %1 = graft.scatter %x into %cache[%i] : (tensor<1xf32>, tensor<64xf32>, tensor<1xi64>) -> tensor<64xf32>
    graft.yield %1 : tensor<64xf32>
  } else {
    graft.yield %cache : tensor<64xf32>
  }
  return %0 : tensor<64xf32>
}

// -----

// A loop works in place on a copy of the caller's tensor.
// CHECK-LABEL: @loop(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @loop(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  // CHECK-NEXT: %[[COPY:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[X]]) :
  // CHECK-NEXT: graft.while (%[[COPY]] :
  // CHECK: } do {
  // CHECK-NEXT: ^bb0(%[[A:[a-z0-9_]+]]:
  // CHECK-NEXT: graft.launch @{{.*}}(%[[A]]) into %[[A]]
  // CHECK-NEXT: graft.yield
  %0 = graft.while (%x : tensor<f32>) {
  ^bb0(%a: tensor<f32>):
    %c = graft.compare lt %a, %limit : tensor<f32> -> tensor<i1>
    graft.yield %c : tensor<i1>
  } do {
  ^bb0(%a: tensor<f32>):
    %1 = graft.binary add %a, %a : tensor<f32>
    graft.yield %1 : tensor<f32>
  }
  return %0 : tensor<f32>
}

// -----

// No input is written while a check may still fail.
// CHECK-LABEL: @checked(
// CHECK-SAME: %[[B:[^:]+]]:
func.func @checked(%b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">}, %c: tensor<i1>)
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK-NEXT: %[[NEW:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[B]]) :
  // CHECK-NEXT: graft.check
  // CHECK-NEXT: graft.launch @{{.*}}(%[[NEW]]) into %[[B]]
  %0 = graft.unary exp %b : tensor<4xf32>
  graft.check %c "bad"
  return %0 : tensor<4xf32>
}
