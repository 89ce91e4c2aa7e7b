// RUN: graft-opt %s --graft-form-kernels=target=cuda | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: graft-opt %s --graft-form-kernels=target=cpu | FileCheck %s --check-prefixes=CHECK,CPU

// On a GPU each product repeats the norm of its vector.
// CHECK-LABEL: @projections(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @projections(%x: tensor<1x64xf32>, %a: tensor<32x64xf32>, %b: tensor<16x64xf32>)
    -> (tensor<1x32xf32>, tensor<1x16xf32>) {
  // GPU-NEXT: graft.launch @row{{.*}}(%[[X]], {{.*}} -> tensor<1x32xf32>
  // GPU-NEXT: graft.launch @row{{.*}}(%[[X]], {{.*}} -> tensor<1x16xf32>
  // CPU-NEXT: graft.launch @row{{.*}}(%[[X]]) {{.*}} -> tensor<1x{{.*}}64xf32>
  %0 = graft.rms_norm %x {epsilon = 1.0e-5} : (tensor<1x64xf32>) -> tensor<1x64xf32>
  %1 = graft.linear %0, %a : (tensor<1x64xf32>, tensor<32x64xf32>) -> tensor<1x32xf32>
  %2 = graft.linear %0, %b : (tensor<1x64xf32>, tensor<16x64xf32>) -> tensor<1x16xf32>
  return %1, %2 : tensor<1x32xf32>, tensor<1x16xf32>
}

// A product stores halves, and the next one widens them.
// CHECK-LABEL: @halves(
func.func @halves(%x: tensor<8x8xbf16>) -> tensor<8x8xbf16> {
  // CHECK: graft.launch @matmul{{.*}} -> tensor<8x8xbf16>
  // CHECK: graft.launch @matmul{{.*}} -> tensor<8x8xbf16>
  %0 = graft.linear %x, %x : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
  %1 = graft.linear %0, %x : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
  return %1 : tensor<8x8xbf16>
}
