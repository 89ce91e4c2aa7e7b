// REQUIRES: x86
// RUN: graft-opt %s --split-input-file --graft-form-kernels=arch=x86-64-v3 --graft-emit-cpu \
// RUN:   | FileCheck %s --implicit-check-not=vector.insert --implicit-check-not=masked.gather

// No kernel here loads its lanes one by one. A transpose turns squares of 8 in three rounds.
// CHECK: #schedule.cpu_transpose<width = 8, block = 64>
// CHECK-COUNT-24: vector.shuffle
func.func @forward(%x: tensor<100x70xf32>) -> tensor<70x100xf32> {
  %0 = graft.permute %x [1, 0] : tensor<100x70xf32> -> tensor<70x100xf32>
  return %0 : tensor<70x100xf32>
}

// -----

// Rows of three are computed a column at a time, and stored as three whole vectors.
// CHECK: #schedule.cpu_interleave<width = 8,
// CHECK-COUNT-3: llvm.load {{.*}} -> vector<8xf32>
// CHECK-COUNT-3: llvm.store {{.*}} : vector<8xf32>
func.func @forward(%x: tensor<3x64xf32>) -> tensor<64x3xf32> {
  %0 = graft.permute %x [1, 0] : tensor<3x64xf32> -> tensor<64x3xf32>
  return %0 : tensor<64x3xf32>
}

// -----

// Every other element lies in two vectors. The second ends at the last one that is read.
// CHECK: #schedule.cpu_loop<width = 8,
// CHECK: llvm.load {{.*}} -> vector<8xf32>
// CHECK: arith.constant 7 : i64
// CHECK: llvm.load {{.*}} -> vector<8xf32>
// CHECK: vector.shuffle
func.func @forward(%x: tensor<127xf32>) -> tensor<64xf32> {
  %0 = graft.slice %x dim 0 from <0> by 2 : tensor<127xf32> -> tensor<64xf32>
  return %0 : tensor<64xf32>
}

// -----

// Each part of a row has its own loop, with no test.
// CHECK: #schedule.cpu_loop<width = 8,
// CHECK: scf.for {{.*}} to %c3_
// CHECK-NOT: scf.if
// CHECK: scf.for {{.*}} to %c5_
// CHECK-NOT: scf.if
// CHECK: return
func.func @forward(%x: tensor<9x24xf32>, %y: tensor<9x40xf32>) -> tensor<9x64xf32> {
  %0 = graft.concat %x, %y dim 1 : (tensor<9x24xf32>, tensor<9x40xf32>) -> tensor<9x64xf32>
  return %0 : tensor<9x64xf32>
}

// -----

// Updates in different columns cannot meet, so those are the lanes and the tasks.
// CHECK: #schedule.cpu_ordered_scatter<width = 8, block = 32>{{.*}}tasks = <2>
// CHECK: arith.addf {{.*}} : vector<8xf32>
!updates = tensor<50x64xf32>
!indices = tensor<50x64xi64>
func.func @forward(%x: !updates, %at: tensor<50x1xi64>, %sums: tensor<7x64xf32>) -> tensor<7x64xf32> {
  %rows = graft.broadcast %at : tensor<50x1xi64> -> !indices
  %columns = graft.iota 1 -> !indices
  %0 = graft.scatter %x into %sums[%rows, %columns] with add
      : (!updates, tensor<7x64xf32>, !indices, !indices) -> tensor<7x64xf32>
  return %0 : tensor<7x64xf32>
}
