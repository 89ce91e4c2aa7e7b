// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// Every kind of buffer and step keeps its fields.
// CHECK-LABEL: plan.program {
plan.program {
  // CHECK: %[[W:[a-z0-9_]+]] = plan.input "m.w" frozen {initial = dense<0> : tensor<16xi8>} : <tensor<4xf32>>
  %w = plan.input "m.w" frozen {initial = dense<0> : tensor<16xi8>} : <tensor<4xf32>>
  // CHECK: %[[STATE:[a-z0-9_]+]] = plan.input "m.state" written : <tensor<2x3xf32>, strides <1, 2>>
  %state = plan.input "m.state" written : <tensor<2x3xf32>, strides <1, 2>>
  // CHECK: plan.scalar "count" = <s0>
  plan.scalar "count" = <s0>
  // CHECK: %[[OUT:[a-z0-9_]+]] = plan.output : <tensor<?xf32, #graft.sizes<s0>>>
  %out = plan.output : <tensor<?xf32, #graft.sizes<s0>>>
  // CHECK: %[[PACKED:[a-z0-9_]+]] = plan.alloc persistent : <tensor<4xf32>>
  %packed = plan.alloc persistent : <tensor<4xf32>>
  // CHECK: %[[SCRATCH:[a-z0-9_]+]] = plan.alloc scratch slot 1 : <tensor<4xf32>>
  %scratch = plan.alloc scratch slot 1 : <tensor<4xf32>>
  // CHECK: plan.alloc deferred : <tensor<?xf32, #graft.sizes<s0 + 1>>>
  %late = plan.alloc deferred : <tensor<?xf32, #graft.sizes<s0 + 1>>>
  // CHECK: plan.initializer {
  // CHECK-NEXT: plan.launch "pack"(%[[W]]) -> %[[PACKED]]
  // CHECK-SAME: <tasks = <s0>, work = <4 * s0>, threads = 128, checks = true, symbols = [0]>
  plan.initializer {
    plan.launch "pack"(%w) -> %packed
        <tasks = <s0>, work = <4 * s0>, threads = 128, checks = true, symbols = [0]>
        : (!plan.buffer<tensor<4xf32>>) -> <tensor<4xf32>>
  }
  // CHECK: plan.call "pytorch"(%[[STATE]]) <s0, 2> -> (%[[SCRATCH]], %[[OUT]]) {payload = "{}"}
  plan.call "pytorch"(%state) <s0, 2> -> (%scratch, %out) {payload = "{}"}
      : (!plan.buffer<tensor<2x3xf32>, strides <1, 2>>)
      -> (!plan.buffer<tensor<4xf32>>, !plan.buffer<tensor<?xf32, #graft.sizes<s0>>>)
// CHECK: } {guards = [#graft.guard<s0 - 2, "n > 1">], reported = #graft.sizes<s0>,
// CHECK-SAME: signature = "{}", symbols = [#graft.symbol<max = 8>]}
} {guards = [#graft.guard<s0 - 2, "n > 1">], reported = #graft.sizes<s0>,
   signature = "{}", symbols = [#graft.symbol<max = 8>]}

// A binary holds any bytes.
// CHECK: plan.binary @kernels "cpu" "x86-64-v3" {object = "\7FELF\00\FF"}
plan.binary @kernels "cpu" "x86-64-v3" {object = "\7FELF\00\FF"}
