// RUN: graft-opt %s --split-input-file --graft-prepare --graft-form-kernels --graft-emit-cpu \
// RUN:   --convert-graft-to-plan | FileCheck %s

// What depends on frozen inputs alone is computed once, into memory that lasts.
// CHECK-LABEL: plan.program
// CHECK: %[[W:[a-z0-9_]+]] = plan.input "m.w" frozen
// CHECK: %[[X:[a-z0-9_]+]] = plan.input "x" :
// CHECK: %[[OUT:[a-z0-9_]+]] = plan.output
// CHECK: %[[FOLDED:[a-z0-9_]+]] = plan.alloc persistent
// CHECK: plan.initializer {
// CHECK-NEXT: plan.launch "{{.*}}"(%[[W]]) -> %[[FOLDED]]
// CHECK-NEXT: }
// CHECK-NEXT: plan.launch "{{.*}}"(%[[FOLDED]], %[[X]]) -> %[[OUT]]
func.func @folded(
    %w: tensor<8xf32> {graft.origin = #graft.parameter<"m.w">},
    %x: tensor<8xf32> {graft.origin = #graft.argument<"x">})
    -> tensor<8xf32> {
  %0 = graft.unary exp %w : tensor<8xf32>
  %1 = graft.materialize %0 : tensor<8xf32>
  %2 = graft.binary add %1, %x : tensor<8xf32>
  return %2 : tensor<8xf32>
}

// -----

// Nothing that depends on a written buffer is computed early, and a write needs no output.
// CHECK-LABEL: plan.program
// CHECK-NEXT: %[[B:[a-z0-9_]+]] = plan.input "m.b" written
// CHECK-NEXT: plan.initializer {
// CHECK-NEXT: }
// CHECK-NEXT: plan.launch "{{.*}}"(%[[B]]) -> %[[B]]
func.func @written(%b: tensor<8xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<8xf32> {graft.writes = #graft.path<"m.b">}) {
  %0 = graft.unary exp %b : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// An index check stays in the call, which is when PyTorch would raise.
// CHECK-LABEL: plan.program
// CHECK: plan.initializer {
// CHECK-NEXT: }
// CHECK-NEXT: plan.launch {{.*}}checks = true
func.func @checked(
    %w: tensor<8xf32> {graft.origin = #graft.parameter<"m.w">},
    %i: tensor<2xi64> {graft.origin = #graft.buffer<"m.i">},
    %x: tensor<2xf32>)
    -> tensor<2xf32> {
  %0 = graft.gather %w[%i] : (tensor<8xf32>, tensor<2xi64>) -> tensor<2xf32>
  %1 = graft.materialize %0 : tensor<2xf32>
  %2 = graft.binary add %1, %x : tensor<2xf32>
  return %2 : tensor<2xf32>
}

// -----

// A region is a call, and a result whose size it decides is allocated late.
// CHECK-LABEL: plan.program
// CHECK: %[[X:[a-z0-9_]+]] = plan.input
// CHECK: %[[FOUND:[a-z0-9_]+]] = plan.alloc deferred
// CHECK: plan.call "pytorch"(%[[X]]) <> -> (%[[FOUND]]) {payload = "{{.*}}mine.find.default
// CHECK: plan.launch "{{.*}}"(%[[FOUND]])
func.func @deferred(%x: tensor<8xf32>)
    -> tensor<1xi64>
    attributes {graft.symbols = [#graft.symbol<max = 8>]} {
  %0 = graft.aten "mine.find.default"(self = %x)
      : (tensor<8xf32>) -> tensor<?x1xi64, #graft.sizes<s0>>
  %1 = graft.reduce add %0 [0] : tensor<?x1xi64, #graft.sizes<s0>> -> tensor<1xi64>
  return %1 : tensor<1xi64>
}

// -----

// Scalars, strides, symbols and guards reach the plan.
// CHECK-LABEL: plan.program
// CHECK: plan.scalar "n" = <s0>
// CHECK: plan.input "x" : <tensor<4xf32>, strides <2>>
// CHECK: guards = [#graft.guard<s0 - 2, "n > 1">]
// CHECK-SAME: symbols = [#graft.symbol<min = 1>]
func.func @signature(
    %n: i64 {graft.origin = #graft.argument<"n">, graft.value = #graft.size<s0>},
    %x: tensor<4xf32> {graft.origin = #graft.argument<"x">, graft.strides = #graft.sizes<2>})
    -> tensor<4xf32>
    attributes {graft.symbols = [#graft.symbol<min = 1>], graft.guards = [#graft.guard<s0 - 2, "n > 1">]} {
  %0 = graft.aten "aten.mul.Tensor"(self = %x, other = %n)
      : (tensor<4xf32>, i64) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// The host counts the rounds of a loop, and reads a size only where it is told to.
// CHECK-LABEL: plan.program
// CHECK: plan.read_size
// CHECK: plan.expect
// CHECK: plan.for
// CHECK-NOT: plan.read_size
// CHECK: plan.launch
func.func @rounds(%x: tensor<8xf32>, %n: tensor<i64>) -> tensor<8xf32>
    attributes {graft.symbols = [#graft.symbol<>, #graft.symbol<>]} {
  graft.read_size %n as <s0>
  graft.expect <9 - s0> "at most nine rounds"
  %0 = graft.for <s1> below <s0> (%x : tensor<8xf32>) {
  ^bb0(%h: tensor<8xf32>):
    %1 = graft.unary exp %h : tensor<8xf32>
    graft.yield %1 : tensor<8xf32>
  }
  return %0 : tensor<8xf32>
}
