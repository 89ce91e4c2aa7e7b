// REQUIRES: x86
// RUN: graft-opt %s --graft-emit-cpu=arch=x86-64-v3 --mlir-print-debuginfo=false -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=LAUNCH
// RUN: FileCheck %s --input-file=%t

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

// A task sorts a row in the result itself: one loop builds the heap, and one takes it apart.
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
// CHECK: scf.for {{.*}} to %c64_
// CHECK: scf.while
// CHECK: scf.for {{.*}} to %c64_
// CHECK: scf.while
