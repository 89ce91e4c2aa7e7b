// RUN: graft-opt %s --load-pass-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(example-cap-relu{modules=head cap=6})' | FileCheck %s
// RUN: not graft-opt %s --load-pass-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(example-cap-relu{modules=tail})' 2>&1 | FileCheck %s --check-prefix=TYPO

// Only the ReLU inside the selected module is capped.
// CHECK: %[[BODY:.*]] = graft.unary relu %arg0
// CHECK-NEXT: %[[HEAD:.*]] = graft.unary relu %[[BODY]]
// CHECK: graft.full 6.0
// CHECK: %[[CAPPED:.*]] = graft.binary min %[[HEAD]]
// CHECK-NEXT: return %[[CAPPED]]

// TYPO: error: {{.*}}tail
#root = #graft.module<"model", "Net">
#body = #graft.module<"model.body", "ReLU", parent = #root>
#head = #graft.module<"model.head", "ReLU", parent = #root>
func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> attributes {graft.modules = [#root, #body, #head]} {
  %0 = graft.unary relu %x : tensor<4xf32> loc(fused<#body>["net.py":7:0])
  %1 = graft.unary relu %0 : tensor<4xf32> loc(fused<#head>["net.py":8:0])
  return %1 : tensor<4xf32>
}
