// RUN: graft-opt %s --graft-partition | FileCheck %s

// A chain is one region, which yields only what is used outside.
// CHECK-LABEL: @chain(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @chain(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: %[[REGION:[a-z0-9_]+]] = graft.delegate "pytorch" -> tensor<4xf32> {
  // CHECK-NEXT: %[[FIRST:[a-z0-9_]+]] = graft.aten "aten.i0.default"(self = %[[X]])
  // CHECK-NEXT: %[[SECOND:[a-z0-9_]+]] = graft.aten "aten.i1.default"(self = %[[FIRST]])
  // CHECK-NEXT: graft.yield %[[SECOND]] :
  // CHECK: return %[[REGION]]
  %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.aten "aten.i1.default"(self = %0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A host op between two operators splits them, since one region would be a cycle.
// CHECK-LABEL: @around_the_host(
func.func @around_the_host(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: %[[BEFORE:[a-z0-9_]+]] = graft.delegate "pytorch"
  // CHECK: %[[HOST:[a-z0-9_]+]] = graft.unary exp %[[BEFORE]]
  // CHECK-NEXT: graft.delegate "pytorch"
  // CHECK-NEXT: (self = %[[BEFORE]], other = %[[HOST]])
  %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.unary exp %0 : tensor<4xf32>
  %2 = graft.aten "aten.hypot.default"(self = %0, other = %1)
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// An unrelated host op does not split a region.
// CHECK-LABEL: @past_the_host(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @past_the_host(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: graft.unary exp %[[X]]
  // CHECK-NEXT: graft.delegate "pytorch"
  // CHECK-NEXT: aten.i0
  // CHECK-NEXT: aten.hypot
  %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.unary exp %x : tensor<4xf32>
  %2 = graft.aten "aten.hypot.default"(self = %0, other = %1)
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// An effect does not join an earlier region by passing another effect.
// CHECK-LABEL: @effects(
func.func @effects(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  // CHECK: aten.i0
  // CHECK: graft.unary exp
  // CHECK: aten.bernoulli
  // CHECK-NEXT: aten.rand
  %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.unary exp %0 : tensor<4xf32>
  %2 = graft.aten ordered "aten.bernoulli.default"(self = %1)
      : (tensor<4xf32>) -> tensor<4xf32>
  %3 = graft.aten ordered "aten.rand.default"() : () -> tensor<4xf32>
  return %2, %3 : tensor<4xf32>, tensor<4xf32>
}

// Effects keep their order across delegates.
// CHECK-LABEL: @effects_of_two_delegates(
func.func @effects_of_two_delegates() {
  // CHECK: graft.delegate "pytorch"
  // CHECK-NEXT: aten.first
  // CHECK: graft.delegate "mine"
  // CHECK-NEXT: aten.second
  // CHECK: graft.delegate "pytorch"
  // CHECK-NEXT: aten.third
  graft.aten ordered "aten.first.default"() : () -> ()
  graft.aten ordered "aten.second.default"() {graft.claim = "mine"} : () -> ()
  graft.aten ordered "aten.third.default"() : () -> ()
  return
}

// Each delegate gets its own claims, typed ops too, and the claims are used up.
// CHECK-LABEL: @two_delegates(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @two_delegates(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  // CHECK-NEXT: graft.delegate "one"
  // CHECK-NEXT: graft.unary exp %[[X]] :
  // CHECK-NEXT: graft.unary sin %[[X]] :
  // CHECK: graft.delegate "two"
  // CHECK-NEXT: graft.unary cos %[[X]] :
  %0 = graft.unary exp %x {graft.claim = "one"} : tensor<4xf32>
  %1 = graft.unary cos %x {graft.claim = "two"} : tensor<4xf32>
  %2 = graft.unary sin %x {graft.claim = "one"} : tensor<4xf32>
  return %0, %1, %2 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// A detour through another delegate splits a region as the host does.
// CHECK-LABEL: @around_a_delegate(
func.func @around_a_delegate(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: %[[FIRST:[a-z0-9_]+]] = graft.delegate "one"
  // CHECK: %[[DETOUR:[a-z0-9_]+]] = graft.delegate "two"
  // CHECK: graft.delegate "one"
  // CHECK-NEXT: graft.binary add %[[FIRST]], %[[DETOUR]]
  %0 = graft.unary exp %x {graft.claim = "one"} : tensor<4xf32>
  %1 = graft.unary cos %0 {graft.claim = "two"} : tensor<4xf32>
  %2 = graft.binary add %0, %1 {graft.claim = "one"} : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// Kernels run between a collective and its wait, which stands where the result is first read.
// CHECK-LABEL: @collective(
func.func @collective(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  // CHECK: all_reduce{{.*}} -> !graft.object
  // CHECK: graft.unary exp
  // CHECK: wait_tensor
  // CHECK: graft.binary add
  %0 = graft.aten ordered "_c10d_functional.all_reduce.default"(input = %x, reduce_op = "sum", group_name = "0")
      : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.aten ordered "_c10d_functional.wait_tensor.default"(tensor = %0) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = graft.reshape %1 : tensor<4xf32> -> tensor<2x2xf32>
  %3 = graft.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
  %4 = graft.unary exp %3 : tensor<2x2xf32>
  %5 = graft.binary add %2, %4 : tensor<2x2xf32>
  return %5 : tensor<2x2xf32>
}
