// RUN: graft-opt %s --graft-emit-gpu=arch=sm_80 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=gpu.barrier --implicit-check-not=atomicrmw

#pointwise = {
  indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
  iterator_types = ["parallel"]}

// Each thread moves one aligned vector of `width`, through bare pointers.
func.func private @vectors(%x: tensor<4096xf32>) -> tensor<4096xf32> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.gpu_loop<threads = 64, width = 2>} {
  %0 = graft.materialize %x : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
// LAUNCH-LABEL: private @vectors(
// LAUNCH-SAME: tasks = <32>, {{.*}} threads = 64, checks
// CHECK-LABEL: gpu.func @vectors(
// CHECK-SAME: %[[IN:[a-z0-9_]+]]: !llvm.ptr{{.*}}, %[[OUT:[a-z0-9_]+]]: !llvm.ptr
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>
// CHECK-NOT: scf.
// CHECK: %[[FROM:[a-z0-9_]+]] = llvm.getelementptr %[[IN]][
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load %[[FROM]] invariant {alignment = 8 : i64} : !llvm.ptr -> vector<2xf32>
// CHECK: %[[TO:[a-z0-9_]+]] = llvm.getelementptr %[[OUT]][
// CHECK: llvm.store %[[X]], %[[TO]] {alignment = 8 : i64}

// A dynamic length sets the number of blocks, and all but its tail is moved as vectors.
func.func private @ragged(%x: tensor<?xf32, #graft.sizes<s0>>)
    -> tensor<?xf32, #graft.sizes<s0>> attributes {
    graft.kernel = #graft.emitter<loop>, graft.symbols = [#graft.symbol<min = 0>],
    graft.schedule = #schedule.gpu_loop<threads = 128, width = 4>} {
  %0 = graft.materialize %x : tensor<?xf32, #graft.sizes<s0>>
  return %0 : tensor<?xf32, #graft.sizes<s0>>
}
// LAUNCH-LABEL: private @ragged(
// LAUNCH-SAME: tasks = <floordiv(s0, 512) + 1>, {{.*}} symbols = [0]>
// CHECK-LABEL: gpu.func @ragged(
// CHECK: scf.if
// CHECK: %[[VECTOR:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<4xf32>
// CHECK: llvm.store %[[VECTOR]],
// CHECK: scf.if
// CHECK: scf.for
// CHECK: %[[SCALAR:[a-z0-9_]+]] = llvm.load {{.*}} -> f32
// CHECK: llvm.store %[[SCALAR]],

// Halves are moved 16 bytes at a time, and computed in f32.
func.func private @halves(%x: tensor<4096xf16>) -> tensor<4096xf16> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.gpu_loop<threads = 128, width = 8>} {
  %empty = tensor.empty() : tensor<4096xf16>
  %0 = linalg.generic #pointwise ins(%x : tensor<4096xf16>) outs(%empty : tensor<4096xf16>) {
  ^bb0(%in: f16, %out: f16):
    %wide = arith.extf %in : f16 to f32
    %negated = arith.negf %wide : f32
    %y = arith.truncf %negated : f32 to f16
    linalg.yield %y : f16
  } -> tensor<4096xf16>
  return %0 : tensor<4096xf16>
}
// LAUNCH-LABEL: private @halves(
// LAUNCH-SAME: tasks = <4>, {{.*}} threads = 128, checks
// CHECK-LABEL: gpu.func @halves(
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr -> vector<8xf16>
// CHECK: %[[WIDE:[a-z0-9_]+]] = arith.extf %[[X]]
// CHECK: arith.negf %[[WIDE]] : vector<8xf32>
// CHECK: llvm.store {{.*}} : vector<8xf16>

// Two results share one load.
func.func private @results(%x: tensor<4096xf32>)
    -> (tensor<4096xf32>, tensor<4096xf32>) attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.gpu_loop<threads = 128, width = 4>} {
  %empty = tensor.empty() : tensor<4096xf32>
  %0 = linalg.generic #pointwise ins(%x : tensor<4096xf32>) outs(%empty : tensor<4096xf32>) {
  ^bb0(%in: f32, %out: f32):
    %y = arith.negf %in : f32
    linalg.yield %y : f32
  } -> tensor<4096xf32>
  %1 = graft.materialize %x : tensor<4096xf32>
  return %0, %1 : tensor<4096xf32>, tensor<4096xf32>
}
// LAUNCH-LABEL: private @results(
// LAUNCH-SAME: tasks = <8>, {{.*}} threads = 128, checks
// CHECK-LABEL: gpu.func @results(
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<4xf32>
// CHECK-NOT: llvm.load
// CHECK: %[[NEGATED:[a-z0-9_]+]] = arith.negf %[[X]]
// CHECK-NOT: llvm.load
// CHECK: llvm.store %[[NEGATED]],
// CHECK-NOT: llvm.load
// CHECK: llvm.store %[[X]],

// A block turns one tile in shared memory. Rows of 33 floats avoid bank conflicts.
func.func private @transpose(%x: tensor<64x128xf32>) -> tensor<128x64xf32> attributes {
    graft.kernel = #graft.emitter<loop>,
    graft.schedule = #schedule.gpu_transpose<threads = 256, tile = 32>} {
  %0 = graft.permute %x [1, 0] : tensor<64x128xf32> -> tensor<128x64xf32>
  %1 = graft.materialize %0 : tensor<128x64xf32>
  return %1 : tensor<128x64xf32>
}
// LAUNCH-LABEL: private @transpose(
// LAUNCH-SAME: tasks = <8>, {{.*}} threads = 256, shared = 4224,
// CHECK-LABEL: gpu.func @transpose(
// CHECK-COUNT-4: llvm.store {{.*}} : f32, !llvm.ptr<3>
// CHECK: gpu.barrier
// CHECK: scf.for {{.*}} to %c4_
// CHECK: %[[X:[a-z0-9_]+]] = llvm.load {{.*}} : !llvm.ptr<3> -> f32
// CHECK: llvm.store %[[X]],

// A scatter that adds has a thread and an atomic for each update, and asks for a status word.
func.func private @atomic(%x: tensor<64xf32>, %u: tensor<16xf32>, %i: tensor<16xi64>)
    -> tensor<64xf32> attributes {
    graft.kernel = #graft.emitter<scatter>, graft.in_place,
    graft.schedule = #schedule.gpu_loop<threads = 32, width = 1>} {
  %0 = graft.scatter %u into %x[%i] with add
      : (tensor<16xf32>, tensor<64xf32>, tensor<16xi64>) -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
// LAUNCH-LABEL: private @atomic(
// LAUNCH-SAME: threads = 32, checks = true
// CHECK-LABEL: gpu.func @atomic(
// CHECK-NOT: scf.for
// CHECK: %[[UPDATE:[a-z0-9_]+]] = llvm.load {{.*}} -> f32
// CHECK: llvm.atomicrmw fadd %{{.+}}, %[[UPDATE]] syncscope("device")

// In an ordered scatter one thread adds all 16 updates, with no atomics.
func.func private @ordered(%x: tensor<64xf32>, %u: tensor<16xf32>, %i: tensor<16xi64>)
    -> tensor<64xf32> attributes {
    graft.kernel = #graft.emitter<scatter>, graft.in_place, graft.deterministic,
    graft.schedule = #schedule.gpu_ordered_scatter<threads = 32>} {
  %0 = graft.scatter %u into %x[%i] with add
      : (tensor<16xf32>, tensor<64xf32>, tensor<16xi64>) -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
// LAUNCH-LABEL: private @ordered(
// LAUNCH-SAME: tasks = <1>, {{.*}} checks = true
// CHECK-LABEL: gpu.func @ordered(
// CHECK: scf.for {{.*}} to %c16_
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}} : f32
// CHECK: llvm.store %[[SUM]],
