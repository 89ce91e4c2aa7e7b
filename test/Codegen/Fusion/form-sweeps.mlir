// RUN: graft-opt %s --split-input-file --graft-form-kernels --graft-form-sweeps=least=2 | FileCheck %s
// RUN: graft-opt %s --split-input-file --graft-form-kernels --graft-form-sweeps | FileCheck %s --check-prefix=FEW
// RUN: not graft-opt %s --split-input-file --graft-form-sweeps 2>&1 | FileCheck %s --check-prefix=EARLY

// FEW-NOT: plan.sweep
// EARLY: expected the output of graft-assign-destinations

// Independent reductions are one sweep, and what reads both is the next.
// CHECK-LABEL: @norms(
func.func @norms(%x: tensor<40xf32>, %y: tensor<60xf32>) -> tensor<8xf32> {
  // CHECK: graft.launch {{.*}} {plan.batch_size = 2 : i64, plan.sweep = 0
  // CHECK-NEXT: graft.launch {{.*}} {plan.joined, plan.sweep = 0
  // CHECK-NEXT: graft.launch {{.*}} {plan.batch_size = 1 : i64, plan.sweep = 1
  %0 = graft.reduce add %x [0] : tensor<40xf32> -> tensor<f32>
  %1 = graft.reduce max %y [0] : tensor<60xf32> -> tensor<f32>
  %2 = graft.broadcast %0 : tensor<f32> -> tensor<4xf32>
  %3 = graft.broadcast %1 : tensor<f32> -> tensor<4xf32>
  %4 = graft.concat %2, %3 dim 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  return %4 : tensor<8xf32>
}

// -----

// Large results would all be alive at once.
// CHECK-LABEL: @large(
func.func @large(%x: tensor<9000xf32>, %y: tensor<8000xf32>) -> (tensor<9000xf32>, tensor<8000xf32>) {
  // CHECK-NOT: plan.sweep
  %0 = graft.unary sin %x : tensor<9000xf32>
  %1 = graft.unary cos %y : tensor<8000xf32>
  return %0, %1 : tensor<9000xf32>, tensor<8000xf32>
}
