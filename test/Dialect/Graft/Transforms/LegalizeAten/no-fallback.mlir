// RUN: not graft-opt %s --graft-legalize-aten=fallback=false 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=error:
#root = #graft.module<"model", "Net">
#attn = #graft.module<"model.layers[3].attn", "Attention", parent = #root>

// The error names the source line, the module and the operator; claimed and dead ones pass.
// CHECK: model.py:41:8: error: in layers[3].attn: cannot compile 'aten.linalg_matrix_exp.default':
// CHECK-SAME: Graft has no rule for it; with fallback enabled, PyTorch would run it
func.func @forward(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.modules = [#root, #attn]} {
  %dead = graft.aten "aten.i1.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  %0 = graft.aten "aten.i1.default"(self = %x) {graft.claim = "mine"}
      : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.aten "aten.linalg_matrix_exp.default"(self = %0) : (tensor<4xf32>) -> tensor<4xf32>
      loc(fused<#attn>["model.py":41:8])
  return %1 : tensor<4xf32>
}
