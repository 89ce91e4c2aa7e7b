// RUN: graft-opt %s --graft-fuse | FileCheck %s
// RUN: graft-opt %s --graft-fuse=for-gpu | FileCheck %s --check-prefix=GPU

// On the CPU, a sort takes the slice that wants only its last position.
// CHECK: #graft.emitter<sort>
// CHECK-NEXT: %[[HALF:[a-z0-9_]+]] = graft.argsort
// CHECK-NEXT: %[[LAST:[a-z0-9_]+]] = graft.slice %[[HALF]]
// CHECK-NEXT: return %[[LAST]]
// GPU: %[[HALF:[a-z0-9_]+]] = graft.argsort
// GPU-NEXT: return %[[HALF]]
func.func @median(%x: tensor<2x9xf32>) -> tensor<2x1xi64> {
  %0 = graft.argsort %x : tensor<2x9xf32> -> tensor<2x5xi64>
  %1 = graft.slice %0 dim 1 from <4> by 1 : tensor<2x5xi64> -> tensor<2x1xi64>
  return %1 : tensor<2x1xi64>
}
