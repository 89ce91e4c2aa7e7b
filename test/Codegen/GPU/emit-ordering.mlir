// RUN: graft-opt %s --graft-emit-gpu=arch=sm_80 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=gpu.barrier --implicit-check-not=gpu.shuffle

// A warp scans 32 elements of its line at a time in 5 shuffles, and carries their total.
func.func private @warp_scan(%x: tensor<8x256xf32>) -> tensor<8x256xf32> attributes {
    graft.kernel = #graft.emitter<scan>,
    graft.schedule = #schedule.gpu_scan<threads = 128, team = 32>} {
  %0 = graft.scan add %x dim 1 : tensor<8x256xf32>
  return %0 : tensor<8x256xf32>
}
// LAUNCH-LABEL: private @warp_scan(
// LAUNCH-SAME: tasks = <2>, {{.*}} threads = 128, checks
// CHECK-LABEL: gpu.func @warp_scan(
// CHECK: %{{.+}} = scf.for {{.*}} to %c8_{{.*}} -> (f32)
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c1_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c2_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c4_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c8_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c16_
// CHECK: llvm.store
// CHECK: scf.yield

// A team of one scans its line alone, with no shuffles.
func.func private @thread_scan(%x: tensor<8x256xf32>) -> tensor<8x256xf32> attributes {
    graft.kernel = #graft.emitter<scan>,
    graft.schedule = #schedule.gpu_scan<threads = 64, team = 1>} {
  %0 = graft.scan add %x dim 0 : tensor<8x256xf32>
  return %0 : tensor<8x256xf32>
}
// LAUNCH-LABEL: private @thread_scan(
// LAUNCH-SAME: tasks = <4>, {{.*}} threads = 64, checks
// CHECK-LABEL: gpu.func @thread_scan(
// CHECK: %{{.+}} = scf.for {{.*}} to %c8_{{.*}} -> (f32)
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load {{.*}} -> f32
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}}%[[X]]
// CHECK: llvm.store %[[SUM]],

// A block sorts a row. Each thread has 2 elements, and a barrier follows each round of swaps.
func.func private @sort(%x: tensor<3x64xf32>) -> tensor<3x64xi64> attributes {
    graft.kernel = #graft.emitter<sort>,
    graft.schedule = #schedule.gpu_sort<threads = 32>} {
  %0 = graft.argsort %x : tensor<3x64xf32> -> tensor<3x64xi64>
  return %0 : tensor<3x64xi64>
}
// LAUNCH-LABEL: private @sort(
// LAUNCH-SAME: tasks = <3>, {{.*}} threads = 32, checks
// CHECK-LABEL: gpu.func @sort(
// CHECK: scf.for {{.*}} to %c2_
// CHECK: llvm.store {{.*}} : i64
// CHECK: gpu.barrier
// CHECK: scf.while
// CHECK: scf.for {{.*}} to %c2_
// CHECK-COUNT-2: llvm.store {{.*}} : i64
// CHECK: gpu.barrier
