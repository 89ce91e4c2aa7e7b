// The simulator holds the driver's rules for streams and for other threads'
// captures, and the runtime keeps them.
// RUN: graft-compile %s --target=cuda-sim -o %t
// RUN: graft-streams-test %t | FileCheck %s

// CHECK:      wait for the context: 900, then 901
// CHECK-NEXT: allocate: 900, then 901
// CHECK-NEXT: write 1: 0
// CHECK-NEXT: write 2: 719
// CHECK-NEXT: free: {{.*}}"frees_in_use": 1

// CHECK-NEXT: "frees_in_use": 0{{.*}} calls: 0, then 0
// CHECK-NEXT: a stream to each thread: 0

// CHECK-NEXT: read on another stream: 719
// CHECK-NEXT: read after an event: 0
// CHECK-NEXT: overwrite what that reads: 719
// CHECK-NEXT: wait for another stream: 0
// CHECK-NEXT: wait for the captured one: 900, then 901

// CHECK-NEXT: cubin: cannot load kernels {{.*}} (CUDA error 300)
// CHECK-NEXT: cubin: loaded
!m = tensor<2x2xf32>
func.func @forward(%x: tensor<4xf32>) -> !m {
  %0 = graft.reshape %x : tensor<4xf32> -> !m
  %1 = graft.matmul %0, %0 : (!m, !m) -> !m
  %2 = graft.matmul %1, %1 : (!m, !m) -> !m
  %3 = graft.matmul %2, %2 : (!m, !m) -> !m
  %4 = graft.matmul %3, %3 : (!m, !m) -> !m
  return %4 : !m
}
