// RUN: graft-opt %s --graft-tag-constants --graft-quantize="modules=**=int8" | FileCheck %s
// RUN: graft-opt %s --graft-compile="quantize=**=int8" | FileCheck %s --check-prefix=PLAN
// RUN: graft-opt %s --graft-compile | FileCheck %s --check-prefix=EXACT

// An embedding, and a product with its transpose, read one matrix of integers, which no delegate is offered.
// CHECK: %[[INTEGERS:[a-z0-9_]+]] = graft.materialize {{.*}} : tensor<64x8xi8>
// CHECK-NOT: graft.materialize
// CHECK: graft.gather %[[INTEGERS]]
// CHECK: graft.permute %[[INTEGERS]]
// CHECK: graft.matmul {{.*}}npu = "its weight is quantized"

// The integers are packed once and widened as they are read, and the caller may free the weight.
// PLAN: plan.initializer
// PLAN: plan.launch "matmul_{{.*}}x8x{{[0-9]+}}xi8>
// PLAN: \22consumed\22:true
// PLAN-NOT: \22packed\22
// PLAN-SAME: \22quantized\22:true

// Unquantized, the signature says how to get the weight back.
// EXACT: \22consumed\22:true{{.*}}\22packed\22:{\22step\22:0,\22views\22:{{\[\[}}\22permute\22
#root = #graft.module<"net", "Net">
func.func @forward(%w: tensor<64x8xf32> {graft.origin = #graft.parameter<"net.weight">},
                   %ids: tensor<2x8xi64>, %columns: tensor<2x8xi64>) -> tensor<2x64xf32>
    attributes {graft.modules = [#root], graft.delegates = [#graft.delegate<name = "npu">]} {
  %0 = graft.gather %w[%ids, %columns]
      : (tensor<64x8xf32>, tensor<2x8xi64>, tensor<2x8xi64>) -> tensor<2x8xf32> loc(fused<#root>["m.py":1:0])
  %1 = graft.permute %w [1, 0] : tensor<64x8xf32> -> tensor<8x64xf32>
  %2 = graft.matmul %0, %1 : (tensor<2x8xf32>, tensor<8x64xf32>) -> tensor<2x64xf32> loc(fused<#root>["m.py":2:0])
  return %2 : tensor<2x64xf32>
}
