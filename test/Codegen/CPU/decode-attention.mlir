// REQUIRES: x86
// RUN: graft-opt %s --graft-form-kernels=arch=x86-64-v3 --graft-choose-schedules | FileCheck %s --check-prefix=SCHEDULE
// RUN: graft-opt %s --graft-form-kernels=arch=x86-64-v3 --graft-emit-cpu | FileCheck %s

// Three heads of keys are cut into four parts each. A task takes the three queries of its head.
// SCHEDULE: cpu_decode_attention<queries = 16, width = 8>
// CHECK: private @attention_kernel(
// CHECK-SAME: tasks = <12>
func.func @forward(%q: tensor<9x1x64xf32>, %k: tensor<3x4096x64xf32>) -> tensor<9x1x64xf32> {
  %0 = graft.attention %q, %k, %k {scale = 1.0}
      : (tensor<9x1x64xf32>, tensor<3x4096x64xf32>, tensor<3x4096x64xf32>) -> tensor<9x1x64xf32>
  return %0 : tensor<9x1x64xf32>
}
