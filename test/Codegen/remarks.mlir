// RUN: graft-opt %s --graft-prepare --graft-form-kernels --graft-choose-schedules \
// RUN:   --remarks-filter-missed='graft-.*' -o /dev/null 2>&1 | FileCheck %s

// Remarks say why a value is stored, why kernels stay apart, and why a loop has no vectors.
!t = tensor<16x16xf32>
func.func @forward(%x: !t, %y: !t) -> (!t, !t, !t, !t) {
  // CHECK-DAG: remarks.mlir:[[#@LINE+1]]:{{.*}} NotFused {{.*}}its reader takes each element many times
  %0 = graft.unary exp %x : !t
  %1 = graft.matmul %0, %y : (!t, !t) -> !t
  %2 = graft.unary sin %y : !t
  // CHECK-DAG: NotMerged {{.*}}the second reads elements that another thread computes
  // CHECK-DAG: NotVectorized {{.*}}input 0 has a stride of 16 along the vectors
  %turned = graft.permute %2 [1, 0] : !t -> !t
  %3 = graft.binary add %turned, %y : !t
  // CHECK-DAG: remarks.mlir:[[#@LINE+1]]:{{.*}} NotVectorized {{.*}}each element of a row needs the one before
  %4 = graft.scan mul %x dim 1 : !t
  return %1, %2, %3, %4 : !t, !t, !t, !t
}
