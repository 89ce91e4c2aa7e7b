// REQUIRES: x86
// RUN: graft-opt %s --graft-emit-cpu=arch=x86-64-v3 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t

// The sorts share one function, which partitions by a table of permutations and calls itself.
// CHECK: llvm.mlir.global internal constant @quicksort.permutations({{.*}} !llvm.array<16 x i32>
// CHECK: func.func private @quicksort.words(
// CHECK: call @quicksort.words(
// CHECK-NOT: func.func private @quicksort

// A scan down the columns carries `width` running sums, in f64.
func.func private @scan(%x: tensor<10x32xf32>) -> tensor<10x32xf32> attributes {
    graft.kernel = #graft.emitter<scan>,
    graft.schedule = #schedule.cpu_scan<width = 4>} {
  %0 = graft.scan add %x dim 0 : tensor<10x32xf32>
  return %0 : tensor<10x32xf32>
}
// LAUNCH-LABEL: private @scan(
// LAUNCH-SAME: tasks = <1>
// CHECK-LABEL: func.func @scan(
// CHECK: scf.for {{.*}} to %c8_
// CHECK: %{{.+}} = scf.for {{.*}} to %c10_{{.*}} -> (vector<4xf64>)
// CHECK: %[[SUM:[a-z0-9_]+]] = arith.addf {{.*}} : vector<4xf64>
// CHECK: %[[ROUNDED:[a-z0-9_]+]] = arith.truncf %[[SUM]]
// CHECK: llvm.store %[[ROUNDED]],
// CHECK: scf.yield %[[SUM]]

// Along a row, shuffles total the lanes, and one addition brings in the vectors before.
func.func private @scan_row(%x: tensor<3x32xi64>) -> tensor<3x32xi64> attributes {
    graft.kernel = #graft.emitter<scan>,
    graft.schedule = #schedule.cpu_scan<width = 4>} {
  %0 = graft.scan add %x dim 1 : tensor<3x32xi64>
  return %0 : tensor<3x32xi64>
}
// CHECK-LABEL: func.func @scan_row(
// CHECK: scf.for {{.*}} iter_args(%[[BEFORE:[a-z0-9_]+]] = {{.*}} -> (vector<4xi64>)
// CHECK: vector.shuffle {{.*}} [0, 0, 2, 2]
// CHECK: vector.shuffle {{.*}} [1, 1, 1, 1]
// CHECK: %[[OWN:[a-z0-9_]+]] = vector.shuffle {{.*}} [0, 1, 6, 7]
// CHECK: %[[TOTAL:[a-z0-9_]+]] = arith.addi %[[BEFORE]], %[[OWN]]
// CHECK: llvm.store %[[TOTAL]],

// A task sorts a row in the result itself.
func.func private @sort(%x: tensor<3x64xf32>) -> tensor<3x64xi64> attributes {
    graft.kernel = #graft.emitter<sort>,
    graft.schedule = #schedule.cpu_sort} {
  %0 = graft.argsort %x : tensor<3x64xf32> -> tensor<3x64xi64>
  return %0 : tensor<3x64xi64>
}
// LAUNCH-LABEL: private @sort(
// LAUNCH-SAME: tasks = <3>
// CHECK-LABEL: func.func @sort(
// CHECK-NOT: llvm.alloca
// CHECK: call @quicksort.words(
// CHECK-NOT: call

// A short row is ranked in one vector.
func.func private @short(%x: tensor<3x8xf32>) -> tensor<3x2xi64> attributes {
    graft.kernel = #graft.emitter<sort>,
    graft.schedule = #schedule.cpu_sort} {
  %0 = graft.argsort descending %x : tensor<3x8xf32> -> tensor<3x2xi64>
  return %0 : tensor<3x2xi64>
}
// CHECK-LABEL: func.func @short(
// CHECK-NOT: call
// CHECK: arith.cmpi slt, {{.*}} : vector<8xi32>
// CHECK-NOT: call

// The candidates of a top-k take room by k, however long the row is.
func.func private @top(%x: tensor<1000000xf32>) -> tensor<10xi64> attributes {
    graft.kernel = #graft.emitter<sort>,
    graft.schedule = #schedule.cpu_sort} {
  %0 = graft.argsort descending %x : tensor<1000000xf32> -> tensor<10xi64>
  return %0 : tensor<10xi64>
}
// CHECK-LABEL: func.func @top(
// CHECK: llvm.alloca %c148_i64 x i64
// CHECK-NOT: llvm.alloca

// Where they would take too much, the stack holds only a histogram.
func.func private @half(%x: tensor<1000000xf32>) -> tensor<500000xi64> attributes {
    graft.kernel = #graft.emitter<sort>,
    graft.schedule = #schedule.cpu_sort} {
  %0 = graft.argsort %x : tensor<1000000xf32> -> tensor<500000xi64>
  return %0 : tensor<500000xi64>
}
// CHECK-LABEL: func.func @half(
// CHECK: llvm.alloca %c2048_i64 x i64
// CHECK-NOT: llvm.alloca
