// REQUIRES: x86
// DEFINE: %{choose} = graft-opt %s --graft-prepare --graft-form-kernels

// A register tile follows the processor's vectors and registers.
// RUN: %{choose}=arch=x86-64-v3 --graft-choose-schedules | FileCheck %s --check-prefix=AVX2
// RUN: %{choose}=arch=znver4 --graft-choose-schedules | FileCheck %s --check-prefix=AVX512
// AVX2: cpu_matmul<rows = 6, columns = 16, width = 8,
// AVX512: cpu_matmul<rows = 6, columns = 64, width = 16,

// A GPU's tile follows its multiprocessors and its mma instructions.
// RUN: %{choose}='target=cuda arch=sm_75' --graft-choose-schedules | FileCheck %s --check-prefix=T4
// RUN: %{choose}='target=cuda arch=sm_87' --graft-choose-schedules | FileCheck %s --check-prefix=ORIN
// RUN: %{choose}='target=cuda arch=sm_90' --graft-choose-schedules | FileCheck %s --check-prefix=H100
// T4: gpu_matmul<{{.*}} tensor_cores = false>
// ORIN: gpu_matmul<rows = 128, columns = 128, {{.*}} tensor_cores = true>
// H100: gpu_matmul<rows = 64, columns = 32, {{.*}} tensor_cores = true>

// A GPU that the table lacks gets the PTX of the nearest older entry.
// RUN: graft-compile %s --target=cuda --arch=sm_130 --emit=ptx -o - | FileCheck %s --check-prefix=NEWER
// RUN: graft-compile %s --target=cuda --arch=sm_88 --emit=ptx -o - | FileCheck %s --check-prefix=BETWEEN
// NEWER: .target sm_121
// BETWEEN: .target sm_87

!m = tensor<512x512xf16>
func.func @forward(%a: !m, %b: !m) -> !m {
  %0 = graft.matmul %a, %b : (!m, !m) -> !m
  return %0 : !m
}
