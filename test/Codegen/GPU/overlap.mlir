// DEFINE: %{emit} = graft-opt %s --graft-prepare --mlir-print-debuginfo=false
// RUN: %{emit} --graft-form-kernels="target=cuda arch=sm_90" --graft-emit-gpu | FileCheck %s
// RUN: %{emit} --graft-form-kernels="target=cuda arch=sm_80" --graft-emit-gpu \
// RUN:   | FileCheck %s --check-prefix=OLDER --implicit-check-not=griddepcontrol --implicit-check-not=overlaps
// RUN: %{emit} --graft-form-kernels="target=cuda arch=sm_90" --graft-emit-gpu \
// RUN:   | not graft-opt --graft-assemble-cuda=arch=sm_89 2>&1 | FileCheck %s --check-prefix=ARCH

// OLDER: gpu.func
// ARCH: error: the kernels were emitted for sm_90, whose instructions sm_89 lacks

// CHECK: overlaps = true

// A row of the matrix is loaded ahead of the wait. The vector, which the kernel before has
// written, is loaded after it, and never as invariant.
// CHECK-LABEL: gpu.func @row_
// CHECK: llvm.load {{.*}} invariant
// CHECK-NOT: llvm.store
// CHECK: nvvm.griddepcontrol wait
// CHECK-NEXT: nvvm.griddepcontrol launch_dependents
// CHECK-NOT: invariant
// CHECK: llvm.load
// CHECK-NOT: invariant
// CHECK: gpu.return

// A GEMM starts to copy its weights before it waits, and its other operand afterwards.
// CHECK-LABEL: gpu.func @matmul_
// CHECK: nvvm.cp.async.shared.global
// CHECK-NOT: nvvm.cp.async.commit.group
// CHECK: nvvm.griddepcontrol wait
// CHECK: nvvm.cp.async.shared.global
// CHECK: nvvm.cp.async.commit.group
func.func @forward(%x: tensor<1x128xf32>, %y: tensor<64x128xf32>, %w: tensor<128x128xf32>)
    -> (tensor<1x128xf32>, tensor<64x128xf32>) {
  %0 = graft.scan add %x dim 1 : tensor<1x128xf32>
  %1 = graft.linear %0, %w : (tensor<1x128xf32>, tensor<128x128xf32>) -> tensor<1x128xf32>
  %2 = graft.scan add %y dim 1 : tensor<64x128xf32>
  %3 = graft.linear %2, %w : (tensor<64x128xf32>, tensor<128x128xf32>) -> tensor<64x128xf32>
  return %1, %3 : tensor<1x128xf32>, tensor<64x128xf32>
}
