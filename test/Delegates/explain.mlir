// The report says where each op went and why, and what each region owns, takes and gives.
// RUN: graft-opt %s --graft-prepare --graft-explain -o /dev/null | FileCheck %s
// RUN: graft-opt %s --graft-prepare --graft-explain=format=json -o /dev/null | FileCheck %s --check-prefix=JSON
// RUN: not graft-opt %s --graft-explain=format=xml 2>&1 | FileCheck %s --check-prefix=FORMAT

// CHECK:      region 0: npu, 1 ops, owns 48 bytes, takes 32, gives 24
// CHECK-NEXT: region 1: pytorch, 1 ops, owns 0 bytes, takes 24, gives 24
// CHECK-NEXT: model.proj (Linear)
// CHECK-NEXT:   aten.linear.default -> npu, region 0
// CHECK-NEXT:   tanh -> graft; not npu: too curved
// CHECK-NEXT: outside any module
// CHECK-NEXT:   aten.linalg_matrix_exp.default -> pytorch, region 1; not graft: Graft has no rule for it

// JSON:      "bytes_owned": {
// JSON-NEXT:   "npu": 48
// JSON:      "npu": "too curved"
// JSON:      "path": "model.proj"

// FORMAT: error: the format must be text, json or attach
!y = tensor<2x3xf32>
#proj = #graft.module<"model.proj", "Linear">
func.func @forward(%w: tensor<3x4xf32> {graft.origin = #graft.parameter<"model.proj.weight">},
                   %x: tensor<2x4xf32>) -> !y
    attributes {graft.modules = [#proj], graft.delegates = [#graft.delegate<name = "npu">]} {
  %0 = graft.aten "aten.linear.default"(input = %x, weight = %w) {graft.verdicts = {npu}}
      : (tensor<2x4xf32>, tensor<3x4xf32>) -> !y loc(fused<#proj>[unknown])
  %1 = graft.aten "aten.tanh.default"(self = %0) {graft.verdicts = {npu = "too curved"}}
      : (!y) -> !y loc(fused<#proj>[unknown])
  %2 = graft.aten "aten.linalg_matrix_exp.default"(self = %1) : (!y) -> !y
  return %2 : !y
}
