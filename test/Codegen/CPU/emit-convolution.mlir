// REQUIRES: x86
// RUN: graft-opt %s --graft-emit-cpu=arch=x86-64-v3 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t

// A loop schedule gives the direct form: a task for each pixel, and one accumulator that goes over
// the window and then the channels.
func.func private @direct(%x: tensor<1x34x16xf32>, %w: tensor<48x32xf32>)
    -> tensor<1x32x32xf32> attributes {
    graft.kernel = #graft.emitter<convolution>,
    graft.schedule = #schedule.cpu_loop<width = 8, block = 0, reduction_width = 1>} {
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 0>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x34x16xf32>, tensor<48x32xf32>) -> tensor<1x32x32xf32>
  return %0 : tensor<1x32x32xf32>
}
// LAUNCH-LABEL: private @direct(
// LAUNCH-SAME: tasks = <32>
// CHECK-LABEL: func.func @direct(
// CHECK-NOT: llvm.alloca
// CHECK: scf.for {{.*}} to %c4_
// CHECK: %{{.+}} = scf.for {{.*}} to %c3_{{.*}} -> (vector<8xf32>)
// CHECK: %{{.+}} = scf.for {{.*}} to %c16_{{.*}} -> (vector<8xf32>)
// CHECK: llvm.load {{.*}} -> f32
// CHECK: llvm.load {{.*}} -> vector<8xf32>
// CHECK: llvm.store {{.*}} : vector<8xf32>

// A matmul schedule gives a GEMM of depth 3 * 16. Only its 4 by 16 tile is buffered, not the im2col
// matrix.
func.func private @im2col(%x: tensor<1x34x16xf32>, %w: tensor<48x32xf32>)
    -> tensor<1x32x32xf32> attributes {
    graft.kernel = #graft.emitter<convolution>,
    graft.schedule = #schedule.cpu_matmul<rows = 4, columns = 16, width = 8, block = 2, unroll = 1,
        gather = false>} {
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 0>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x34x16xf32>, tensor<48x32xf32>) -> tensor<1x32x32xf32>
  return %0 : tensor<1x32x32xf32>
}
// LAUNCH-LABEL: private @im2col(
// LAUNCH-SAME: tasks = <8>
// CHECK-LABEL: func.func @im2col(
// CHECK: llvm.alloca %c64_
// CHECK-NOT: llvm.alloca
// CHECK: %{{.+}}:8 = scf.for {{.*}} to %c48_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-8: vector.fma {{.*}} : vector<8xf32>
// CHECK-NOT: vector.fma

// A depthwise tile of 4 pixels loads 6 inputs and 3 weights for its 12 products. The first tile
// has code of its own, without the tap that lies in the padding.
func.func private @tiled(%x: tensor<1x16x8xf32>, %w: tensor<3x8xf32>)
    -> tensor<1x16x8xf32> attributes {
    graft.kernel = #graft.emitter<convolution>,
    graft.schedule = #schedule.cpu_convolution<positions = 4, width = 8, block = 8>} {
  %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3>, stride = array<i64: 1>,
      padding = array<i64: 1>, dilation = array<i64: 1>, groups = 8}
      : (tensor<1x16x8xf32>, tensor<3x8xf32>) -> tensor<1x16x8xf32>
  return %0 : tensor<1x16x8xf32>
}
// LAUNCH-LABEL: private @tiled(
// LAUNCH-SAME: tasks = <4>
// CHECK-LABEL: func.func @tiled(
// CHECK: scf.if
// CHECK-COUNT-12: llvm.intr.fmuladd
// CHECK-NOT: llvm.intr.fmuladd
// CHECK: scf.if
// CHECK-COUNT-11: llvm.intr.fmuladd
// CHECK-NOT: llvm.intr.fmuladd
// CHECK: scf.if
