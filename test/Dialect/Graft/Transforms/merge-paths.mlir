// RUN: graft-opt %s --graft-merge-paths --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

!t = tensor<4xf32>

// What precedes a branch and what follows it are computed once.
// CHECK-NOT: graft.path_of
// CHECK: func.func @shared(%[[C:[a-z0-9_]+]]: tensor<i1>
// CHECK-NEXT: %[[ABS:[a-z0-9_]+]] = graft.unary abs
// CHECK-NEXT: %[[JOINED:[a-z0-9_]+]] = graft.if %[[C]]
// CHECK-NEXT: %[[NEG:[a-z0-9_]+]] = graft.unary neg %[[ABS]]
// CHECK-NEXT: graft.yield %[[NEG]]
// CHECK-NEXT: } else {
// CHECK-NEXT: graft.yield %[[ABS]]
// CHECK-NEXT: }
// CHECK-NEXT: %[[EXP:[a-z0-9_]+]] = graft.unary exp %[[JOINED]]
// CHECK-NEXT: return %[[EXP]]
func.func private @yes(%c: tensor<i1>, %x: !t) -> !t attributes {graft.path_of = "shared"} {
  %0 = graft.unary abs %x : !t loc("m.py":2:0)
  graft.decide %c is true
  %1 = graft.unary neg %0 : !t loc("m.py":3:0)
  %2 = graft.unary exp %1 : !t loc("m.py":4:0)
  return %2 : !t
}
func.func private @no(%c: tensor<i1>, %x: !t) -> !t attributes {graft.path_of = "shared"} {
  %0 = graft.unary abs %x : !t loc("m.py":2:0)
  graft.decide %c is false
  %1 = graft.unary exp %0 : !t loc("m.py":4:0)
  return %1 : !t
}

// -----

!t = tensor<4xf32>

// Ops that read different weights stay in their arms, so each weight stays a constant.
// CHECK-LABEL: @weights(
// CHECK-NEXT: graft.if
// CHECK-NEXT: graft.binary mul
// CHECK: } else {
// CHECK-NEXT: graft.binary mul
func.func private @yes(%c: tensor<i1>, %x: !t,
    %a: !t {graft.origin = #graft.parameter<"model.a">},
    %b: !t {graft.origin = #graft.parameter<"model.b">}) -> !t
    attributes {graft.path_of = "weights"} {
  graft.decide %c is true
  %0 = graft.binary mul %x, %a : !t loc("m.py":4:0)
  return %0 : !t
}
func.func private @no(%c: tensor<i1>, %x: !t,
    %a: !t {graft.origin = #graft.parameter<"model.a">},
    %b: !t {graft.origin = #graft.parameter<"model.b">}) -> !t
    attributes {graft.path_of = "weights"} {
  graft.decide %c is false
  %0 = graft.binary mul %x, %b : !t loc("m.py":4:0)
  return %0 : !t
}

// -----

!t = tensor<4xf32>

// An arm that only raises is a check, and the other goes on in no branch.
// CHECK-LABEL: @raises(
// CHECK-NEXT: %[[HOLDS:[a-z0-9_]+]] = graft.unary not
// CHECK-NOT: graft.if
// CHECK: graft.check %[[HOLDS]] "x is negative"{{.*}}builtins.ValueError
// CHECK-NOT: graft.if
// CHECK: return
func.func private @no(%c: tensor<i1>, %x: !t) -> !t attributes {graft.path_of = "raises"} {
  graft.decide %c is false
  %0 = graft.unary sqrt %x : !t
  return %0 : !t
}
func.func private @yes(%c: tensor<i1>, %x: !t) attributes {graft.path_of = "raises"} {
  graft.decide %c is true
  graft.raise "x is negative" as "builtins.ValueError"
  return
}

// -----

!t = tensor<4xf32>

// A buffer that one path writes is written. That path raises only after the write.
// CHECK-LABEL: @writes(
// CHECK-SAME: %[[N:[a-z0-9_]+]]: tensor<4xf32>
// CHECK-SAME: graft.writes = #graft.path<"model.n">
// CHECK: graft.if
// CHECK: graft.unary neg %[[N]]
// CHECK: } else {
// CHECK: graft.yield %[[N]]
// CHECK: graft.check {{.*}}late
func.func private @no(%c: tensor<i1>, %n: !t {graft.origin = #graft.buffer<"model.n">})
    attributes {graft.path_of = "writes"} {
  graft.decide %c is false
  return
}
func.func private @yes(%c: tensor<i1>, %n: !t {graft.origin = #graft.buffer<"model.n">})
    -> (!t {graft.writes = #graft.path<"model.n">}) attributes {graft.path_of = "writes"} {
  graft.decide %c is true
  %0 = graft.unary neg %n : !t
  graft.raise "too late"
  return %0 : !t
}

// -----

// Effects keep their order on each path.
// CHECK-LABEL: @effects(
// CHECK-NEXT: "mine.first.default"
// CHECK-NEXT: graft.if
// CHECK-NEXT: "mine.second.default"
// CHECK: } else {
// CHECK-NOT: "mine.second.default"
// CHECK: "mine.third.default"
// CHECK-NEXT: {{yield|return}}
func.func private @yes(%c: tensor<i1>) attributes {graft.path_of = "effects"} {
  graft.aten ordered "mine.first.default"() : () -> () loc("m.py":1:0)
  graft.decide %c is true
  graft.aten ordered "mine.second.default"() : () -> () loc("m.py":3:0)
  graft.aten ordered "mine.third.default"() : () -> () loc("m.py":4:0)
  return
}
func.func private @no(%c: tensor<i1>) attributes {graft.path_of = "effects"} {
  graft.aten ordered "mine.first.default"() : () -> () loc("m.py":1:0)
  graft.decide %c is false
  graft.aten ordered "mine.third.default"() : () -> () loc("m.py":4:0)
  return
}

// -----

!late = tensor<?xi64, #graft.sizes<s0>>

// A size that both paths read from the same tensor is read once.
// CHECK-LABEL: @late_size(
// CHECK: graft.read_size
// CHECK-NOT: graft.read_size
// CHECK: return
func.func private @yes(%c: tensor<i1>, %n: tensor<i64>) -> !late
    attributes {graft.path_of = "late_size", graft.symbols = [#graft.symbol<>]} {
  graft.read_size %n as <s0> loc("m.py":1:0)
  %0 = graft.full 1 : i64 -> !late loc("m.py":2:0)
  graft.decide %c is true
  %1 = graft.unary neg %0 : !late loc("m.py":3:0)
  return %1 : !late
}
func.func private @no(%c: tensor<i1>, %n: tensor<i64>) -> !late
    attributes {graft.path_of = "late_size", graft.symbols = [#graft.symbol<>]} {
  graft.read_size %n as <s0> loc("m.py":1:0)
  %0 = graft.full 1 : i64 -> !late loc("m.py":2:0)
  graft.decide %c is false
  return %0 : !late
}

// -----

func.func private @only(%c: tensor<i1>) attributes {graft.path_of = "half"} {
  // expected-error @below {{no path takes the other arm of this branch}}
  graft.decide %c is true
  return
}

// -----

func.func private @yes(%c: tensor<i1>, %d: tensor<i1>) attributes {graft.path_of = "fickle"} {
  // expected-error @below {{differs from one trace to the next}}
  graft.decide %c is true
  return
}
func.func private @no(%c: tensor<i1>, %d: tensor<i1>) attributes {graft.path_of = "fickle"} {
  graft.decide %d is false
  return
}

// -----

func.func private @yes(%c: tensor<i1>, %x: tensor<4xf32>, %y: tensor<5xf32>) -> tensor<4xf32>
    attributes {graft.path_of = "shapes"} {
  // expected-error @below {{give results of different structure}}
  graft.decide %c is true
  return %x : tensor<4xf32>
}
func.func private @no(%c: tensor<i1>, %x: tensor<4xf32>, %y: tensor<5xf32>) -> tensor<5xf32>
    attributes {graft.path_of = "shapes"} {
  graft.decide %c is false
  return %y : tensor<5xf32>
}

// -----

func.func private @yes(%c: tensor<i1>) attributes {graft.path_of = "arguments"} {
  graft.decide %c is true
  return
}
// expected-error @below {{must take the same arguments}}
func.func private @no(%c: tensor<i1>, %x: tensor<4xf32>) attributes {graft.path_of = "arguments"} {
  graft.decide %c is false
  return
}

// -----

// expected-error @below {{need that name for themselves}}
func.func private @taken()
func.func private @path() attributes {graft.path_of = "taken"} {
  return
}
