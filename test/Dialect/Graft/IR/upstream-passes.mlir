// RUN: graft-opt %s --split-input-file --inline --loop-invariant-code-motion --canonicalize --cse \
// RUN:   --mlir-print-debuginfo=false | FileCheck %s

// A constant branch, a check that cannot fail, and ops that change nothing all go.
// CHECK-LABEL: func.func @constant_branch(
// CHECK-NEXT: return %arg0
!t = tensor<4xf32>
func.func @constant_branch(%x: !t) -> !t {
  %two = graft.full 2 : i64 -> tensor<i64>
  %four = graft.binary add %two, %two : tensor<i64>
  %no = graft.compare lt %four, %two : tensor<i64> -> tensor<i1>
  %yes = graft.unary not %no : tensor<i1>
  %one = graft.full 1.0 : f32 -> !t
  %0 = graft.if %yes -> !t {
    %1 = graft.binary mul %one, %x : !t
    %2 = graft.cast %1 : !t -> !t
    graft.yield %2 : !t
  } else {
    graft.yield %one : !t
  }
  graft.check %yes "never"
  return %0 : !t
}

// -----

// Adding +0 would change -0, a NaN is unequal to itself, and a check that fails must stay.
// CHECK-LABEL: func.func @exact(
// CHECK-DAG: %[[NO:.*]] = graft.full false
// CHECK-DAG: graft.binary add %arg0
// CHECK: graft.check %[[NO]] "always"
func.func @exact(%x: tensor<f32>) -> tensor<f32> {
  %zero = graft.full 0.0 : f32 -> tensor<f32>
  %nan = graft.binary div %zero, %zero : tensor<f32>
  %same = graft.compare eq %nan, %nan : tensor<f32> -> tensor<i1>
  %0 = graft.binary add %x, %zero : tensor<f32>
  graft.check %same "always"
  return %0 : tensor<f32>
}

// -----

// A branch loses the result that nothing uses, and the op that only computed it.
// CHECK-LABEL: func.func @dead_result(
// CHECK-NEXT: graft.if %arg0 -> tensor<4xf32> {
// CHECK-NOT: sin
// CHECK: return
!t = tensor<4xf32>
func.func @dead_result(%c: tensor<i1>, %x: !t) -> !t {
  %0:2 = graft.if %c -> !t, !t {
    %1 = graft.unary sin %x : !t
    %2 = graft.unary cos %x : !t
    graft.yield %1, %2 : !t, !t
  } else {
    graft.yield %x, %x : !t, !t
  }
  return %0#1 : !t
}

// -----

// What a loop does not change moves out of it, unless it could fail in a loop that never runs.
// CHECK-LABEL: func.func @invariant(
// CHECK-NEXT: graft.unary exp
// CHECK-NEXT: graft.while
// CHECK: graft.gather
!t = tensor<f32>
func.func @invariant(%x: !t, %limit: !t, %table: tensor<4xf32>, %i: tensor<i64>) -> !t {
  %0 = graft.while (%x : !t) {
  ^bb0(%a: !t):
    %c = graft.compare lt %a, %limit : !t -> tensor<i1>
    graft.yield %c : tensor<i1>
  } do {
  ^bb0(%a: !t):
    %step = graft.unary exp %limit : !t
    %more = graft.gather %table[%i] : (tensor<4xf32>, tensor<i64>) -> !t
    %1 = graft.binary add %a, %step : !t
    %2 = graft.binary add %1, %more : !t
    graft.yield %2 : !t
  }
  return %0 : !t
}

// -----

// A size that the loop itself finds is not known outside it.
// CHECK-LABEL: func.func @late_size(
// CHECK-NEXT: graft.while
// CHECK: nonzero
// CHECK-NEXT: graft.iota
!n = tensor<?x1xi64, #graft.sizes<s0>>
func.func @late_size(%x: tensor<i64>, %y: tensor<4xf32>, %c: tensor<i1>) -> tensor<i64>
    attributes {graft.symbols = [#graft.symbol<min = 0, max = 4>]} {
  %0 = graft.while (%x : tensor<i64>) {
  ^bb0(%a: tensor<i64>):
    graft.yield %c : tensor<i1>
  } do {
  ^bb0(%a: tensor<i64>):
    %1 = graft.aten "aten.nonzero.default"(self = %y) : (tensor<4xf32>) -> !n
    %2 = graft.iota 0 -> !n
    %3 = graft.reduce add %2 [0, 1] : !n -> tensor<i64>
    graft.yield %3 : tensor<i64>
  }
  return %0 : tensor<i64>
}

// -----

// A loop whose test is false gives what it was given.
// CHECK-LABEL: func.func @no_round(
// CHECK-NEXT: return %arg0
func.func @no_round(%x: tensor<f32>) -> tensor<f32> {
  %no = graft.full false -> tensor<i1>
  %0 = graft.while (%x : tensor<f32>) {
  ^bb0(%a: tensor<f32>):
    graft.yield %no : tensor<i1>
  } do {
  ^bb0(%a: tensor<f32>):
    %1 = graft.unary neg %a : tensor<f32>
    graft.yield %1 : tensor<f32>
  }
  return %0 : tensor<f32>
}

// -----

// A helper is inlined. A delegate's region is not.
// CHECK-LABEL: func.func @caller(
// CHECK-NEXT: graft.binary add
// CHECK-NEXT: call @region
!t = tensor<4xf32>
func.func private @twice(%x: !t) -> !t {
  %0 = graft.binary add %x, %x : !t
  return %0 : !t
}
func.func private @region(%x: !t) -> !t attributes {graft.delegate = "npu"} {
  %0 = graft.unary neg %x : !t
  return %0 : !t
}
func.func @caller(%x: !t) -> !t {
  %0 = call @twice(%x) : (!t) -> !t
  %1 = call @region(%0) : (!t) -> !t
  return %1 : !t
}
