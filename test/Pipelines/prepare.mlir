// RUN: graft-opt %s --graft-prepare | FileCheck %s --check-prefixes=CHECK,FROZEN
// RUN: graft-opt %s --graft-prepare=freeze=false | FileCheck %s --implicit-check-not=graft.frozen
// RUN: not graft-opt %s --graft-prepare=fallback=false 2>&1 | FileCheck %s --check-prefix=STRICT

// Imported IR comes out legalized, filtered, tagged and split between Graft and PyTorch.
// CHECK-LABEL: @forward(
// FROZEN-SAME: graft.frozen
// CHECK-SAME: graft.origin = #graft.parameter<"model.weight">, graft.static}
// CHECK-SAME: <dropped #graft.argument<"mode">>
// CHECK-NEXT: %[[SUM:[a-z0-9_]+]] = graft.binary add
// CHECK-NEXT: call @[[REGION:.+]](%[[SUM]])
// CHECK: func.func private @[[REGION]]({{.*}}graft.delegate = "pytorch"
// CHECK-NEXT: aten.linalg_matrix_exp.default
// STRICT: error: cannot compile 'aten.linalg_matrix_exp.default'
func.func @forward(
    %w: tensor<4xf32> {graft.origin = #graft.parameter<"model.weight">},
    %mode: !graft.object {graft.origin = #graft.argument<"mode">},
    %x: tensor<4xf32> {graft.origin = #graft.argument<"x">})
    -> tensor<4xf32> {
  %0 = graft.aten "aten.add.Tensor"(self = %x, other = %w)
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.aten "aten.linalg_matrix_exp.default"(self = %0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
