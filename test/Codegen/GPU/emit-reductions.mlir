// RUN: graft-opt %s --graft-emit-gpu=arch=sm_80 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=gpu.barrier --implicit-check-not=gpu.shuffle

#along_rows = {
  indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
  iterator_types = ["parallel", "reduction"]}
#along_columns = {
  indexing_maps = [affine_map<(j, k) -> (k, j)>, affine_map<(j, k) -> (j)>],
  iterator_types = ["parallel", "reduction"]}

// A team of 8 reduces its row in 3 shuffles, with no shared memory. A block has 16 teams.
func.func private @part_of_a_warp(%x: tensor<64x32xf32>) -> tensor<64xf32> attributes {
    graft.kernel = #graft.emitter<row>, graft.row_rank = 1,
    graft.schedule = #schedule.gpu_rows<threads = 128, team = 8, rows = 1, width = 4>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<64xf32>) -> tensor<64xf32>
  %0 = linalg.generic #along_rows ins(%x : tensor<64x32xf32>) outs(%zeros : tensor<64xf32>) {
  ^bb0(%in: f32, %sum: f32):
    %next = arith.addf %sum, %in : f32
    linalg.yield %next : f32
  } -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
// LAUNCH-LABEL: private @part_of_a_warp(
// LAUNCH-SAME: tasks = <4>, {{.*}} threads = 128, checks
// CHECK-LABEL: gpu.func @part_of_a_warp(
// CHECK: llvm.load {{.*}} -> vector<4xf32>
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c1_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c2_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c4_
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}} : f32
// CHECK: scf.if
// CHECK: llvm.store %[[SUM]],

// A team of 4 warps shuffles within each, and the 4 sums meet in shared memory at one barrier.
func.func private @several_warps(%x: tensor<6x4096xf32>) -> tensor<6xf32> attributes {
    graft.kernel = #graft.emitter<row>, graft.row_rank = 1,
    graft.schedule = #schedule.gpu_rows<threads = 128, team = 128, rows = 1, width = 4>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<6xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<6xf32>) -> tensor<6xf32>
  %0 = linalg.generic #along_rows ins(%x : tensor<6x4096xf32>) outs(%zeros : tensor<6xf32>) {
  ^bb0(%in: f32, %sum: f32):
    %next = arith.addf %sum, %in : f32
    linalg.yield %next : f32
  } -> tensor<6xf32>
  return %0 : tensor<6xf32>
}
// LAUNCH-LABEL: private @several_warps(
// LAUNCH-SAME: tasks = <6>, {{.*}} threads = 128, shared = 16,
// CHECK-LABEL: gpu.func @several_warps(
// CHECK-COUNT-8: llvm.load {{.*}} -> vector<4xf32>
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c1_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c2_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c4_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c8_
// CHECK: gpu.shuffle xor %{{[^,]+}}, %c16_
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}} : f32
// CHECK: llvm.store %[[SUM]], {{.*}} !llvm.ptr<3>
// CHECK: gpu.barrier
// CHECK-COUNT-4: llvm.load {{.*}} : !llvm.ptr<3> -> f32
// CHECK-NOT: llvm.load

// `split` threads each sum 16 of the 64 terms of a column, and meet in shared memory.
func.func private @columns(%x: tensor<64x256xf32>) -> tensor<256xf32> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.gpu_columns<across = 32, split = 4, width = 2>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<256xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<256xf32>) -> tensor<256xf32>
  %0 = linalg.generic #along_columns ins(%x : tensor<64x256xf32>) outs(%zeros : tensor<256xf32>) {
  ^bb0(%in: f32, %sum: f32):
    %next = arith.addf %sum, %in : f32
    linalg.yield %next : f32
  } -> tensor<256xf32>
  return %0 : tensor<256xf32>
}
// LAUNCH-LABEL: private @columns(
// LAUNCH-SAME: tasks = <4>, {{.*}} threads = 128, shared = 1024,
// CHECK-LABEL: gpu.func @columns(
// CHECK: %{{.+}} = scf.for {{.*}} to %c4_{{.*}} -> (vector<2xf32>)
// CHECK-COUNT-4: llvm.load {{.*}} -> vector<2xf32>
// CHECK: scf.yield
// CHECK: gpu.barrier
// CHECK-COUNT-8: llvm.load {{.*}} : !llvm.ptr<3> -> f32
// CHECK-NOT: llvm.load
// CHECK: llvm.store {{.*}} : vector<2xf32>
