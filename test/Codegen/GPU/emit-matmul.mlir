// RUN: graft-opt %s --graft-emit-gpu=arch=sm_80 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=nvvm.mma.sync

#pointwise_2d = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
  iterator_types = ["parallel", "parallel"]}
#matmul = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}

// Three stages of 2 * 64 * 32 halves fill shared memory. Two are copied ahead, and each step waits
// for the older one.
func.func private @pipeline(%a: tensor<128x256xbf16>, %b: tensor<256x192xbf16>)
    -> tensor<128x192xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.gpu_matmul<rows = 64, columns = 64, depth = 32, warp_rows = 32,
        warp_columns = 32, split_k = 1, stages = 3, tensor_cores = true>} {
  %empty = tensor.empty() : tensor<128x256xf32>
  %lhs = linalg.generic #pointwise_2d ins(%a : tensor<128x256xbf16>)
      outs(%empty : tensor<128x256xf32>) {
  ^bb0(%in: bf16, %out: f32):
    %y = arith.extf %in : bf16 to f32
    linalg.yield %y : f32
  } -> tensor<128x256xf32>
  %empty1 = tensor.empty() : tensor<256x192xf32>
  %rhs = linalg.generic #pointwise_2d ins(%b : tensor<256x192xbf16>)
      outs(%empty1 : tensor<256x192xf32>) {
  ^bb0(%in: bf16, %out: f32):
    %y = arith.extf %in : bf16 to f32
    linalg.yield %y : f32
  } -> tensor<256x192xf32>
  %zero = arith.constant 0.0 : f32
  %empty2 = tensor.empty() : tensor<128x192xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty2 : tensor<128x192xf32>) -> tensor<128x192xf32>
  %0 = linalg.generic #matmul ins(%lhs, %rhs : tensor<128x256xf32>, tensor<256x192xf32>)
      outs(%zeros : tensor<128x192xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<128x192xf32>
  return %0 : tensor<128x192xf32>
}
// LAUNCH-LABEL: private @pipeline(
// LAUNCH-SAME: tasks = <6>, {{.*}} threads = 128, shared = 24576,
// CHECK-LABEL: gpu.func @pipeline(
// CHECK: scf.for {{.*}} to %c2_
// CHECK-COUNT-4: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK: nvvm.cp.async.commit.group
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c8_{{.*}} -> (f32,
// CHECK: nvvm.cp.async.wait.group 1
// CHECK-NEXT: gpu.barrier
// CHECK-COUNT-4: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK: nvvm.cp.async.commit.group
// CHECK-NOT: gpu.barrier
// CHECK: nvvm.ldmatrix
// CHECK-COUNT-16: nvvm.mma.sync {{.*}}<bf16>{{.*}}<m = 16, n = 8, k = 16>
// CHECK-NOT: gpu.barrier
// CHECK: scf.yield

// With split-K, twice the warps each take half of a stage, and their sums meet in shared memory.
func.func private @split_k(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>)
    -> tensor<64x64xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.gpu_matmul<rows = 64, columns = 64, depth = 32, warp_rows = 32,
        warp_columns = 32, split_k = 2, stages = 2, tensor_cores = true>} {
  %empty = tensor.empty() : tensor<64x256xf32>
  %lhs = linalg.generic #pointwise_2d ins(%a : tensor<64x256xf16>)
      outs(%empty : tensor<64x256xf32>) {
  ^bb0(%in: f16, %out: f32):
    %y = arith.extf %in : f16 to f32
    linalg.yield %y : f32
  } -> tensor<64x256xf32>
  %empty1 = tensor.empty() : tensor<256x64xf32>
  %rhs = linalg.generic #pointwise_2d ins(%b : tensor<256x64xf16>)
      outs(%empty1 : tensor<256x64xf32>) {
  ^bb0(%in: f16, %out: f32):
    %y = arith.extf %in : f16 to f32
    linalg.yield %y : f32
  } -> tensor<256x64xf32>
  %zero = arith.constant 0.0 : f32
  %empty2 = tensor.empty() : tensor<64x64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty2 : tensor<64x64xf32>) -> tensor<64x64xf32>
  %0 = linalg.generic #matmul ins(%lhs, %rhs : tensor<64x256xf32>, tensor<256x64xf32>)
      outs(%zeros : tensor<64x64xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// LAUNCH-LABEL: private @split_k(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 256, shared = 36864,
// CHECK-LABEL: gpu.func @split_k(
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c8_{{.*}} -> (f32,
// CHECK-COUNT-8: nvvm.mma.sync {{.*}} (vector<2xf16>,
// CHECK: gpu.barrier
// CHECK-COUNT-16: llvm.store {{.*}} !llvm.ptr<3>
// CHECK: gpu.barrier
// CHECK: %[[FIRST:[a-z0-9_]+]] = llvm.load {{.*}} : !llvm.ptr<3> -> vector<4xf32>
// CHECK: %[[SECOND:[a-z0-9_]+]] = llvm.load {{.*}} : !llvm.ptr<3> -> vector<4xf32>
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf %[[FIRST]], %[[SECOND]]
// CHECK: llvm.store %[[SUM]],

// Quantized weights are read as bytes, and widened to bf16 on their way to shared memory.
func.func private @bytes(%a: tensor<64x256xbf16>, %b: tensor<256x64xi8>)
    -> tensor<64x64xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.gpu_matmul<rows = 64, columns = 64, depth = 32, warp_rows = 32,
        warp_columns = 32, split_k = 1, stages = 2, tensor_cores = true>} {
  %empty = tensor.empty() : tensor<64x256xf32>
  %lhs = linalg.generic #pointwise_2d ins(%a : tensor<64x256xbf16>)
      outs(%empty : tensor<64x256xf32>) {
  ^bb0(%in: bf16, %out: f32):
    %y = arith.extf %in : bf16 to f32
    linalg.yield %y : f32
  } -> tensor<64x256xf32>
  %empty1 = tensor.empty() : tensor<256x64xf32>
  %rhs = linalg.generic #pointwise_2d ins(%b : tensor<256x64xi8>)
      outs(%empty1 : tensor<256x64xf32>) {
  ^bb0(%in: i8, %out: f32):
    %y = arith.sitofp %in : i8 to f32
    linalg.yield %y : f32
  } -> tensor<256x64xf32>
  %zero = arith.constant 0.0 : f32
  %empty2 = tensor.empty() : tensor<64x64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty2 : tensor<64x64xf32>) -> tensor<64x64xf32>
  %0 = linalg.generic #matmul ins(%lhs, %rhs : tensor<64x256xf32>, tensor<256x64xf32>)
      outs(%zeros : tensor<64x64xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// LAUNCH-LABEL: private @bytes(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 128,
// CHECK-LABEL: gpu.func @bytes(
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c8_{{.*}} -> (f32,
// CHECK-COUNT-2: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK-NOT: cp.async
// CHECK: %[[BYTES:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<8xi8>
// CHECK: arith.sitofp %[[BYTES]]
// CHECK-COUNT-2: llvm.store {{.*}} : vector<8xi16>, !llvm.ptr<3>
// CHECK-COUNT-16: nvvm.mma.sync {{.*}}<bf16>

// Without tensor cores, each thread has 32 accumulators, and an FMA on each for each of 8 steps.
func.func private @exact(%a: tensor<32x64xf32>, %b: tensor<64x32xf32>)
    -> tensor<32x32xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.gpu_matmul<rows = 32, columns = 32, depth = 8, warp_rows = 32,
        warp_columns = 32, split_k = 1, stages = 2, tensor_cores = false>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<32x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<32x32xf32>) -> tensor<32x32xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<32x64xf32>, tensor<64x32xf32>)
      outs(%zeros : tensor<32x32xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}
// LAUNCH-LABEL: private @exact(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 32, shared = 5120,
// CHECK-LABEL: gpu.func @exact(
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c8_{{.*}} -> (f32,
// CHECK-COUNT-256: llvm.intr.fma
// CHECK-NOT: llvm.intr.fma

// On tensor cores, f32 is rounded to TF32.
func.func private @rounded(%a: tensor<32x64xf32>, %b: tensor<64x32xf32>)
    -> tensor<32x32xf32> attributes {
    graft.kernel = #graft.emitter<matmul>, graft.tf32,
    graft.schedule = #schedule.gpu_matmul<rows = 32, columns = 32, depth = 16, warp_rows = 32,
        warp_columns = 32, split_k = 1, stages = 2, tensor_cores = true>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<32x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<32x32xf32>) -> tensor<32x32xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<32x64xf32>, tensor<64x32xf32>)
      outs(%zeros : tensor<32x32xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}
// LAUNCH-LABEL: private @rounded(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 32,
// CHECK-LABEL: gpu.func @rounded(
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c4_{{.*}} -> (f32,
// CHECK: nvvm.convert.float.to.tf32
// CHECK-COUNT-16: nvvm.mma.sync {{.*}}<tf32>{{.*}}<m = 16, n = 8, k = 8>

// The epilogue reads each vector of the tile once, and stores both results.
func.func private @epilogue(%a: tensor<32x64xf32>, %b: tensor<64x32xf32>)
    -> (tensor<32x32xf32>, tensor<32x32xf32>) attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.gpu_matmul<rows = 32, columns = 32, depth = 8, warp_rows = 32,
        warp_columns = 32, split_k = 1, stages = 2, tensor_cores = false>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<32x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<32x32xf32>) -> tensor<32x32xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<32x64xf32>, tensor<64x32xf32>)
      outs(%zeros : tensor<32x32xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<32x32xf32>
  %empty1 = tensor.empty() : tensor<32x32xf32>
  %1 = linalg.generic #pointwise_2d ins(%0 : tensor<32x32xf32>) outs(%empty1 : tensor<32x32xf32>) {
  ^bb0(%in: f32, %out: f32):
    %y = arith.negf %in : f32
    linalg.yield %y : f32
  } -> tensor<32x32xf32>
  return %0, %1 : tensor<32x32xf32>, tensor<32x32xf32>
}
// LAUNCH-LABEL: private @epilogue(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 32,
// CHECK-LABEL: gpu.func @epilogue(
// CHECK-COUNT-8: llvm.store {{.*}} !llvm.ptr<3>
// CHECK: gpu.barrier
// CHECK: %[[SUM:[a-z0-9_]+]] = llvm.load {{.*}} : !llvm.ptr<3> -> vector<4xf32>
// CHECK-NOT: llvm.load
// CHECK: %[[NEGATED:[a-z0-9_]+]] = arith.negf %[[SUM]]
// CHECK-DAG: llvm.store %[[SUM]],
// CHECK-DAG: llvm.store %[[NEGATED]],
