// REQUIRES: x86
// RUN: graft-opt %s --graft-emit-cpu=arch=x86-64-v3 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t \
// RUN:   --implicit-check-not=vector.fma --implicit-check-not=masked

#pointwise_2d = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
  iterator_types = ["parallel", "parallel"]}
#matmul = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}

// A tile of 3 by 16 has 6 accumulators. There are 4 blocks of 2 tiles in each of 2 panels.
func.func private @tile(%a: tensor<24x40xf32>, %b: tensor<40x32xf32>)
    -> tensor<24x32xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.cpu_matmul<rows = 3, columns = 16, width = 8, block = 2, unroll = 1,
        gather = false>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x32xf32>) -> tensor<24x32xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<24x40xf32>, tensor<40x32xf32>)
      outs(%zeros : tensor<24x32xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<24x32xf32>
  return %0 : tensor<24x32xf32>
}
// LAUNCH-LABEL: private @tile(
// LAUNCH-SAME: tasks = <8>
// CHECK-LABEL: func.func @tile(
// CHECK: scf.for {{.*}} to %c2_
// CHECK: %{{.+}}:6 = scf.for {{.*}} to %c40_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<8xf32>
// CHECK-COUNT-6: vector.fma {{.*}} : vector<8xf32>
// CHECK: scf.yield

// Each iteration takes `unroll` steps of the depth, on the same 3 accumulators.
func.func private @unrolled(%a: tensor<24x40xf32>, %b: tensor<40x32xf32>)
    -> tensor<24x32xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.cpu_matmul<rows = 3, columns = 8, width = 8, block = 8, unroll = 4,
        gather = false>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x32xf32>) -> tensor<24x32xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<24x40xf32>, tensor<40x32xf32>)
      outs(%zeros : tensor<24x32xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<24x32xf32>
  return %0 : tensor<24x32xf32>
}
// LAUNCH-LABEL: private @unrolled(
// LAUNCH-SAME: tasks = <4>
// CHECK-LABEL: func.func @unrolled(
// CHECK: %{{.+}}:3 = scf.for {{.*}} to %c10_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-12: vector.fma {{.*}} : vector<8xf32>
// CHECK: scf.yield

// Columns that do not fill their panel are read and written under masks.
func.func private @last_panel(%a: tensor<3x40xf32>, %b: tensor<40x20xf32>)
    -> tensor<3x20xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.cpu_matmul<rows = 3, columns = 16, width = 8, block = 2, unroll = 1,
        gather = false>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<3x20xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<3x20xf32>) -> tensor<3x20xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<3x40xf32>, tensor<40x20xf32>)
      outs(%zeros : tensor<3x20xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<3x20xf32>
  return %0 : tensor<3x20xf32>
}
// LAUNCH-LABEL: private @last_panel(
// LAUNCH-SAME: tasks = <2>
// CHECK-LABEL: func.func @last_panel(
// CHECK: %{{.+}}:6 = scf.for {{.*}} to %c40_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-2: llvm.intr.masked.load
// CHECK-COUNT-6: vector.fma {{.*}} : vector<8xf32>
// CHECK: llvm.intr.masked.store
// CHECK: scf.if
// CHECK: llvm.intr.masked.store

// With `gather`, a task copies its panel of 40 by 16 to the stack before its 8 tiles read it.
func.func private @gathered(%a: tensor<24x40xf32>, %b: tensor<40x32xf32>)
    -> tensor<24x32xf32> attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.cpu_matmul<rows = 3, columns = 16, width = 8, block = 8, unroll = 1,
        gather = true>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<24x32xf32>) -> tensor<24x32xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<24x40xf32>, tensor<40x32xf32>)
      outs(%zeros : tensor<24x32xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<24x32xf32>
  return %0 : tensor<24x32xf32>
}
// LAUNCH-LABEL: private @gathered(
// LAUNCH-SAME: tasks = <2>
// CHECK-LABEL: func.func @gathered(
// CHECK: %[[PANEL:[a-z0-9_]+]] = llvm.alloca %c640_
// CHECK: scf.for {{.*}} to %c20_
// CHECK-COUNT-4: llvm.getelementptr %[[PANEL]][
// CHECK: scf.for {{.*}} to %c8_
// CHECK: %{{.+}}:6 = scf.for {{.*}} to %c40_{{.*}} -> (vector<8xf32>,
// CHECK-COUNT-2: llvm.getelementptr %[[PANEL]][
// CHECK-COUNT-6: vector.fma {{.*}} : vector<8xf32>

// The epilogue is emitted once, in a loop over the rows of the tile, and stores both results.
func.func private @epilogue(%a: tensor<3x40xf32>, %b: tensor<40x8xf32>)
    -> (tensor<3x8xf32>, tensor<3x8xf32>) attributes {
    graft.kernel = #graft.emitter<matmul>,
    graft.schedule = #schedule.cpu_matmul<rows = 3, columns = 8, width = 8, block = 2, unroll = 1,
        gather = false>} {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<3x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<3x8xf32>) -> tensor<3x8xf32>
  %0 = linalg.generic #matmul ins(%a, %b : tensor<3x40xf32>, tensor<40x8xf32>)
      outs(%zeros : tensor<3x8xf32>) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %product = arith.mulf %l, %r : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<3x8xf32>
  %empty1 = tensor.empty() : tensor<3x8xf32>
  %1 = linalg.generic #pointwise_2d ins(%0 : tensor<3x8xf32>) outs(%empty1 : tensor<3x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %y = arith.negf %in : f32
    linalg.yield %y : f32
  } -> tensor<3x8xf32>
  return %0, %1 : tensor<3x8xf32>, tensor<3x8xf32>
}
// LAUNCH-LABEL: private @epilogue(
// LAUNCH-SAME: tasks = <1>
// CHECK-LABEL: func.func @epilogue(
// CHECK-COUNT-3: vector.fma {{.*}} : vector<8xf32>
// CHECK: scf.for {{.*}} to %c3_
// CHECK: %[[SUM:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<8xf32>
// CHECK: %[[NEGATED:[a-z0-9_]+]] = arith.negf %[[SUM]]
// CHECK-DAG: llvm.store %[[SUM]],
// CHECK-DAG: llvm.store %[[NEGATED]],
// CHECK-NOT: arith.negf
