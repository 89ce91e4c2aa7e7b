// RUN: graft-opt %s --graft-emit-gpu=arch=sm_75 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=nvvm.

#matmul = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}

// A GPU without cp.async fills each stage through registers.
func.func private @turing(%a: tensor<32x64xf32>, %b: tensor<64x32xf32>)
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
// LAUNCH-LABEL: private @turing(
// LAUNCH-SAME: tasks = <1>, {{.*}} threads = 32, shared = 5120,
// CHECK-LABEL: gpu.func @turing(
// CHECK: %{{.+}}:32 = scf.for {{.*}} to %c8_{{.*}} -> (f32,
// CHECK-NEXT: gpu.barrier
// CHECK-COUNT-4: llvm.load {{.*}} : !llvm.ptr -> vector<4xf32>
// CHECK-COUNT-4: llvm.store {{.*}} : vector<4xf32>, !llvm.ptr<3>
// CHECK-COUNT-256: llvm.intr.fma
