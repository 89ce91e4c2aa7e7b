// RUN: graft-opt %s --graft-approximate-math | FileCheck %s

// In f32, these functions become arithmetic on whole vectors.
// CHECK-LABEL: @single(
func.func @single(%x: vector<8xf32>) -> vector<8xf32> {
  // CHECK-NOT: math.{{exp|tanh|erf}}
  %0 = math.exp %x : vector<8xf32>
  %1 = math.tanh %0 : vector<8xf32>
  %2 = math.erf %1 : vector<8xf32>
  return %2 : vector<8xf32>
}

// In f64, erf calls libm for each lane.
// CHECK-LABEL: @double(
func.func @double(%x: vector<2xf64>) -> vector<2xf64> {
  // CHECK-COUNT-2: call @erf(
  %0 = math.erf %x : vector<2xf64>
  return %0 : vector<2xf64>
}
