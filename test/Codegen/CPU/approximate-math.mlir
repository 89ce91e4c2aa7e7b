// REQUIRES: x86
// RUN: graft-opt %s --split-input-file --graft-approximate-math | FileCheck %s

module attributes {graft.arch = "x86-64-v3"} {
  // Most functions become arithmetic on whole vectors, with no branch and no call.
  // CHECK-LABEL: @single(
  func.func @single(%x: vector<8xf32>) -> vector<8xf32> {
    // CHECK-NOT: {{math.(exp|tanh|erf|log|pow|atan)|scf.if|call}}
    %0 = math.exp %x : vector<8xf32>
    %1 = math.tanh %0 : vector<8xf32>
    %2 = math.erf %1 : vector<8xf32>
    %3 = math.log %2 : vector<8xf32>
    %4 = math.powf %3, %x : vector<8xf32>
    %5 = math.atan2 %4, %x : vector<8xf32>
    return %5 : vector<8xf32>
  }

  // So they do in f64.
  // CHECK-LABEL: @double(
  func.func @double(%x: vector<4xf64>) -> vector<4xf64> {
    // CHECK-NOT: {{math.(erf|expm1|asinh)|scf.if|call}}
    %0 = math.erf %x : vector<4xf64>
    %1 = math.expm1 %0 : vector<4xf64>
    %2 = math.asinh %1 : vector<4xf64>
    return %2 : vector<4xf64>
  }

  // The divisor of a sigmoid adds its one as it scales by the power of two.
  // CHECK-LABEL: @sigmoid(
  func.func @sigmoid(%x: f32) -> f32 {
    // CHECK: arith.shli
    // CHECK-NOT: arith.mulf
    // CHECK: %[[SUM:.+]] = math.fma
    // CHECK-NEXT: return %[[SUM]]
    %one = arith.constant 1.0 : f32
    %0 = math.exp %x : f32
    %1 = arith.addf %0, %one : f32
    return %1 : f32
  }
}

// -----

// A vector with a huge angle takes those lanes from libm, in a function that is marked cold.
// CHECK-LABEL: llvm.func internal @sinf.x4(
// CHECK-SAME: passthrough = ["cold"]
// CHECK-COUNT-4: llvm.call @sinf(
module attributes {graft.arch = "x86-64-v3"} {
  // CHECK: @angle(%[[X:[^:]+]]:
  func.func @angle(%x: vector<4xf32>) -> vector<4xf32> {
    // CHECK: %[[HUGE:.+]] = arith.cmpf olt
    // CHECK: %[[ANY:.+]] = vector.reduction <or>
    // CHECK: scf.if %[[ANY]]
    // CHECK-NEXT: %[[SLOW:.+]] = llvm.call @sinf.x4(%[[X]])
    // CHECK-NEXT: arith.select %[[HUGE]], %[[SLOW]],
    %0 = math.sin %x : vector<4xf32>
    return %0 : vector<4xf32>
  }
}

// -----

// A processor without a fused multiply-add calls libm for every lane.
module attributes {graft.arch = "x86-64-v2"} {
  // CHECK-LABEL: @unfused(
  func.func @unfused(%x: vector<2xf64>) -> vector<2xf64> {
    // CHECK-NEXT: %[[Y:.+]] = llvm.call @log.x2(
    // CHECK-NEXT: return %[[Y]]
    %0 = math.log %x : vector<2xf64>
    return %0 : vector<2xf64>
  }
}
