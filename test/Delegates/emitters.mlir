// An emitter leaves a delegate's ops alone, even those that it could not emit.
// RUN: graft-opt %s --graft-prepare --graft-form-kernels --graft-emit-cpu | FileCheck %s

// CHECK: func.func private @npu_0({{.*}}graft.delegate = "npu"
// CHECK-NEXT: graft.attention
func.func @forward(%q: tensor<2x1x8xf32>, %k: tensor<2x16x8xf32>) -> tensor<2x1x8xf32>
    attributes {graft.delegates = [#graft.delegate<name = "npu">]} {
  %0 = graft.attention %q, %k, %k {scale = 0.5, graft.claim = "npu"}
      : (tensor<2x1x8xf32>, tensor<2x16x8xf32>, tensor<2x16x8xf32>) -> tensor<2x1x8xf32>
  return %0 : tensor<2x1x8xf32>
}
