// RUN: graft-opt %s --graft-tag-constants --graft-quantize="modules=**=int8,last=none" | FileCheck %s
// RUN: not graft-opt %s --graft-quantize=modules=first 2>&1 | FileCheck %s --check-prefix=SCHEME
// SCHEME: expected SELECTOR=int8, w8a8, int4 or none, not 'first'

#root = #graft.module<"net", "Net">
#first = #graft.module<"net.first", "Linear", parent = #root>
#tied = #graft.module<"net.tied", "Linear", parent = #root>
#last = #graft.module<"net.last", "Linear", parent = #root>

// CHECK: @forward(%[[W:[^:]+]]: {{[^%]*}}graft.quantized
// CHECK-SAME: %[[STATE:[^:]+]]:
// CHECK-NOT: graft.quantized
func.func @forward(%w: tensor<4x4xf32> {graft.origin = #graft.parameter<"net.first.weight" = "net.tied.weight">},
                   %state: tensor<4x4xf32> {graft.origin = #graft.buffer<"net.state">},
                   %x: tensor<4x4xf32>)
    -> (tensor<4x4xf32> {graft.writes = #graft.path<"net.state">})
    attributes {graft.modules = [#root, #first, #tied, #last]} {
  // A weight is quantized once, however many modules read it.
  // CHECK: %[[INTEGERS:[a-z0-9_]+]] = graft.materialize {{.*}} : tensor<4x4xi8>
  // CHECK-NOT: graft.materialize
  // CHECK: graft.permute %[[INTEGERS]]
  // CHECK: graft.matmul
  // CHECK: graft.permute %[[INTEGERS]]
  // CHECK: graft.matmul
  %0 = graft.linear %x, %w : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32> loc(fused<#first>["m.py":1:0])
  %1 = graft.linear %0, %w : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32> loc(fused<#tied>["m.py":2:0])
  // A module that is excepted keeps its weight, and so does a buffer that is written.
  // CHECK: graft.linear %{{[a-z0-9_]+}}, %[[W]]
  // CHECK: graft.linear %{{[a-z0-9_]+}}, %[[STATE]]
  %2 = graft.linear %1, %w : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32> loc(fused<#last>["m.py":3:0])
  %3 = graft.linear %2, %state : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32> loc(fused<#root>["m.py":4:0])
  return %3 : tensor<4x4xf32>
}
