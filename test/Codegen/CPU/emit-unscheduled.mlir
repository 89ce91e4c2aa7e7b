// REQUIRES: x86
// RUN: graft-opt %s --graft-form-kernels=arch=x86-64-v4 --graft-emit-cpu | FileCheck %s -DLANES=16
// RUN: graft-opt %s --graft-form-kernels=arch=x86-64-v3 --graft-emit-cpu | FileCheck %s -DLANES=8

// A kernel without a schedule gets one for the processor's vectors.
func.func @forward(%x: tensor<4096xf32>, %y: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = graft.binary add %x, %y : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
// CHECK: func.func private @[[KERNEL:[a-z_0-9]+]]({{.*}}#schedule.cpu_loop<width = [[LANES]],
// CHECK: module @kernels
// CHECK: func.func @[[KERNEL]](
// CHECK: arith.addf {{.*}} : vector<[[LANES]]xf32>
