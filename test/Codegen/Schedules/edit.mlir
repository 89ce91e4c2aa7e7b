// A matmul's schedule is read, edited by hand, and compiled, and the program is right.

// RUN: graft-opt %s --graft-prepare --graft-form-kernels --graft-choose-schedules -o %t.cpu.mlir
// RUN: FileCheck %s --input-file %t.cpu.mlir --check-prefix=CPU
// RUN: sed 's/cpu_matmul<[^>]*>/cpu_matmul<rows = 2, columns = 4, width = 2, block = 1, unroll = 3, gather = true>/' \
// RUN:   %t.cpu.mlir > %t.edited.mlir
// RUN: graft-opt %t.edited.mlir --graft-emit-cpu | FileCheck %s --check-prefix=FOLLOWED
// RUN: graft-compile %t.edited.mlir -o %t.graft
// RUN: graft-run %t.graft | FileCheck %s
// CPU: module attributes {graft.arch = "native", graft.stage = #graft.stage<scheduled>, graft.target = "cpu"}
// CPU: graft.schedule = #schedule.cpu_matmul<rows = 12,
// FOLLOWED: @matmul{{.*}}plan.kernel = #plan.kernel<tasks = <2>
// FOLLOWED: vector.fma {{.*}} : vector<2xf32>

// graft-compile takes the target from the module.
// RUN: graft-opt %s --graft-prepare --graft-form-kernels=target=cuda-sim --graft-choose-schedules \
// RUN:   | sed 's/gpu_matmul<[^>]*>/gpu_matmul<rows = 64, columns = 32, depth = 16, warp_rows = 32, warp_columns = 16, split_k = 2, stages = 3, tensor_cores = false>/' \
// RUN:   > %t.gpu.mlir
// RUN: graft-opt %t.gpu.mlir --graft-emit-gpu | FileCheck %s --check-prefix=WARPS
// RUN: graft-compile %t.gpu.mlir -o %t.graft
// RUN: graft-run %t.graft | FileCheck %s
// WARPS: @matmul{{.*}}threads = 256

// Element (i, j) is the sum over k < 20 of (i + k) * j, which is (20 i + 190) * j.
// CHECK: 0 190 0 210 0 230
func.func @forward() -> tensor<3x2xf32> {
  %i = graft.iota 0 -> tensor<3x20xi64>
  %k = graft.iota 1 -> tensor<3x20xi64>
  %sum = graft.binary add %i, %k : tensor<3x20xi64>
  %j = graft.iota 1 -> tensor<20x2xi64>
  %lhs = graft.cast %sum : tensor<3x20xi64> -> tensor<3x20xf32>
  %rhs = graft.cast %j : tensor<20x2xi64> -> tensor<20x2xf32>
  %0 = graft.matmul %lhs, %rhs : (tensor<3x20xf32>, tensor<20x2xf32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}
