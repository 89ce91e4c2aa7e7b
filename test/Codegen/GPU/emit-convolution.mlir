// RUN: graft-opt %s --graft-emit-gpu=arch=sm_80 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t

// A loop schedule gives the direct form: each thread takes 4 channels of a pixel over the window,
// with no shared memory.
func.func private @direct(%x: tensor<1x34x16xf32>, %w: tensor<48x32xf32>)
    -> tensor<1x32x32xf32> attributes {
    graft.kernel = #graft.emitter<convolution>,
    graft.schedule = #schedule.gpu_loop<threads = 64, width = 4>} {
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 0>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x34x16xf32>, tensor<48x32xf32>) -> tensor<1x32x32xf32>
  return %0 : tensor<1x32x32xf32>
}
// LAUNCH-LABEL: private @direct(
// LAUNCH-SAME: tasks = <4>, {{.*}} threads = 64, checks
// CHECK-LABEL: gpu.func @direct(
// CHECK: %{{.+}} = scf.for {{.*}} to %c3_{{.*}} -> (vector<4xf32>)
// CHECK: %{{.+}} = scf.for {{.*}} to %c16_{{.*}} -> (vector<4xf32>)
// CHECK: llvm.load {{.*}} -> f32
// CHECK: llvm.load {{.*}} -> vector<4xf32>
// CHECK-NOT: gpu.barrier
// CHECK: llvm.store {{.*}} : vector<4xf32>

// A matmul schedule gives a GEMM of depth 3 * 16, whose im2col tiles are copied straight from the
// input.
func.func private @im2col(%x: tensor<1x34x16xf32>, %w: tensor<48x32xf32>)
    -> tensor<1x32x32xf32> attributes {
    graft.kernel = #graft.emitter<convolution>,
    graft.schedule = #schedule.gpu_matmul<rows = 32, columns = 32, depth = 16, warp_rows = 32,
        warp_columns = 32, split_k = 1, stages = 2, tensor_cores = false>} {
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 0>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x34x16xf32>, tensor<48x32xf32>) -> tensor<1x32x32xf32>
  return %0 : tensor<1x32x32xf32>
}
// LAUNCH-LABEL: private @im2col(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 32, shared = 8192,
// CHECK-LABEL: gpu.func @im2col(
// CHECK-SAME: %[[X:[a-z0-9_]+]]: !llvm.ptr
// CHECK: llvm.getelementptr %[[X]][
// CHECK-COUNT-8: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK: nvvm.cp.async.commit.group
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c3_{{.*}} -> (f32,
// CHECK: nvvm.cp.async.wait.group 0
// CHECK-NEXT: gpu.barrier
// CHECK-COUNT-512: llvm.intr.fma
// CHECK-NOT: llvm.intr.fma
