// RUN: graft-opt %s --graft-emit-gpu=arch=sm_80 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=nvvm.mma.sync --implicit-check-not=gpu.barrier --implicit-check-not=math.log

// Two warps take 32 queries through 4 blocks of keys, with an online softmax between two GEMMs.
// Shared memory holds the queries, and two stages of keys and values.
func.func private @flash(%q: tensor<4x64x32xf16>, %k: tensor<2x128x32xf16>, %v: tensor<2x128x32xf16>)
    -> tensor<4x64x32xf16> attributes {
    graft.kernel = #graft.emitter<attention>,
    graft.schedule = #schedule.gpu_flash_attention<queries = 32, keys = 32, split_k = 1,
        tensor_cores = true>} {
  %0 = graft.attention %q, %k, %v {scale = 0.5}
      : (tensor<4x64x32xf16>, tensor<2x128x32xf16>, tensor<2x128x32xf16>) -> tensor<4x64x32xf16>
  return %0 : tensor<4x64x32xf16>
}
// LAUNCH-LABEL: private @flash(
// LAUNCH-SAME: tasks = <8>, {{.*}} threads = 64, shared = 10240,
// CHECK-LABEL: gpu.func @flash(
// CHECK-COUNT-6: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK: scf.for {{.*}} to %c4_
// CHECK: nvvm.cp.async.wait.group 0
// CHECK-NEXT: gpu.barrier
// CHECK-COUNT-4: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK-COUNT-8: nvvm.mma.sync
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c1_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c2_
// CHECK: math.exp2
// CHECK-COUNT-8: nvvm.mma.sync
// CHECK: scf.yield
// CHECK-COUNT-2: gpu.barrier
// CHECK: llvm.store {{.*}} : vector<4xf16>

// The log-sum-exp is a second store of the same kernel.
func.func private @log_sum_exp(%q: tensor<4x64x32xf16>, %k: tensor<2x128x32xf16>, %v: tensor<2x128x32xf16>)
    -> (tensor<4x64x32xf16>, tensor<4x64xf32>) attributes {
    graft.kernel = #graft.emitter<attention>,
    graft.schedule = #schedule.gpu_flash_attention<queries = 32, keys = 32, split_k = 1,
        tensor_cores = true>} {
  %0:2 = graft.attention %q, %k, %v {scale = 0.5}
      : (tensor<4x64x32xf16>, tensor<2x128x32xf16>, tensor<2x128x32xf16>) -> (tensor<4x64x32xf16>, tensor<4x64xf32>)
  return %0#0, %0#1 : tensor<4x64x32xf16>, tensor<4x64xf32>
}
// LAUNCH-LABEL: private @log_sum_exp(
// LAUNCH-SAME: tasks = <8>, {{.*}} threads = 64, shared = 10240,
// CHECK-LABEL: gpu.func @log_sum_exp(
// CHECK: gpu.barrier
// CHECK-COUNT-16: nvvm.mma.sync
// CHECK-COUNT-2: gpu.barrier
// CHECK: llvm.store {{.*}} : vector<4xf16>
// CHECK: scf.if
// CHECK: %[[LOG:[a-z0-9_]+]] = math.log
// CHECK: %[[LSE:[a-z0-9_]+]] = arith.addf {{.*}}%[[LOG]]
// CHECK: llvm.store %[[LSE]], {{.*}} : f32

// A block takes one query. Four threads share a key, so 64 threads with 2 keys each take 8 steps.
// The warps meet only at the end.
func.func private @decode(%q: tensor<4x1x32xf16>, %k: tensor<4x256x32xf16>, %v: tensor<4x256x32xf16>)
    -> tensor<4x1x32xf16> attributes {
    graft.kernel = #graft.emitter<attention>,
    graft.schedule = #schedule.gpu_decode_attention<threads = 64, keys = 2, width = 8>} {
  %0 = graft.attention %q, %k, %v {scale = 0.5}
      : (tensor<4x1x32xf16>, tensor<4x256x32xf16>, tensor<4x256x32xf16>) -> tensor<4x1x32xf16>
  return %0 : tensor<4x1x32xf16>
}
// LAUNCH-LABEL: private @decode(
// LAUNCH-SAME: tasks = <4>, {{.*}} threads = 64, shared = 320,
// CHECK-LABEL: gpu.func @decode(
// CHECK: %{{.+}}:3 = scf.for {{.*}} to %c8_{{.*}} -> (f32,
// CHECK-COUNT-4: llvm.load {{.*}} -> vector<8xf16>
// CHECK-NOT: llvm.load
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c1_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c2_
// CHECK: math.exp2
// CHECK: scf.yield
// CHECK: gpu.barrier
// CHECK: llvm.store {{.*}} : f16
