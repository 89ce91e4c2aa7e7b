// RUN: graft-opt %s --split-input-file --graft-form-kernels=target=cuda --graft-emit-gpu | FileCheck %s

// A loop moves 16 bytes at a time through bare pointers.
// CHECK-LABEL: @loop(
func.func @loop(%x: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %0 = graft.unary neg %x : tensor<1048576xf32>
  return %0 : tensor<1048576xf32>
}
// CHECK: func.func private @[[KERNEL:[a-z_0-9]+]]({{.*}}#plan.kernel<tasks =
// CHECK: gpu.module @kernels
// CHECK: gpu.func @[[KERNEL]]({{.*}}!llvm.ptr{{.*}} kernel
// CHECK: llvm.load {{.*}} -> vector<4xf32>
// CHECK: llvm.store {{.*}} : vector<4xf32>

// -----

// A length that varies is checked, and all but its end is moved as vectors.
// CHECK-LABEL: @ragged(
!ragged = tensor<?x3xf32, #graft.sizes<s0>>
func.func @ragged(%x: !ragged) -> !ragged attributes {graft.symbols = [#graft.symbol<min = 0, hint = 5000>]} {
  %0 = graft.unary neg %x : !ragged
  return %0 : !ragged
}
// CHECK: llvm.load {{.*}} -> vector<4xf32>
// CHECK: scf.for
// CHECK: llvm.load {{.*}} -> f32

// -----

// Halves are read as vectors, and computed in f32.
// CHECK-LABEL: @halves(
func.func @halves(%x: tensor<1048576xf16>) -> tensor<1048576xf16> {
  %0 = graft.unary neg %x : tensor<1048576xf16>
  return %0 : tensor<1048576xf16>
}
// CHECK: gpu.func
// CHECK: %[[LOADED:[a-z0-9_]+]] = llvm.load {{.*}} -> vector<{{[0-9]+}}xf16>
// CHECK: arith.extf %[[LOADED]]

// -----

// A short row is reduced within a warp.
// CHECK-LABEL: @short_rows(
func.func @short_rows(%x: tensor<4096x64xf32>) -> tensor<4096x64xf32> {
  %0 = graft.softmax %x dim 1 : tensor<4096x64xf32>
  return %0 : tensor<4096x64xf32>
}
// CHECK: gpu.func
// CHECK-NOT: barrier
// CHECK: {{gpu.shuffle|nvvm.shfl}}
// CHECK-NOT: barrier
// CHECK: gpu.return

// -----

// The warps of a long row meet in shared memory.
// CHECK-LABEL: @long_rows(
func.func @long_rows(%x: tensor<4x32768xf32>) -> tensor<4xf32> {
  %0 = graft.reduce add %x [1] : tensor<4x32768xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
// CHECK: gpu.module
// CHECK-DAG: {{gpu.shuffle|nvvm.shfl}}
// CHECK-DAG: !llvm.ptr<3>
// CHECK-DAG: barrier
// CHECK: gpu.return

// -----

// A product stages its tiles in shared memory.
// CHECK-LABEL: @product(
func.func @product(%a: tensor<256x256xf32>, %b: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = graft.matmul %a, %b
      : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %0 : tensor<256x256xf32>
}
// CHECK: gpu.module
// CHECK: !llvm.ptr<3>
// CHECK: barrier
// CHECK: {{fma|fmuladd|mma}}

// -----

// A scatter asks for a status word.
// CHECK-LABEL: @scatter(
func.func @scatter(%x: tensor<64xf32>, %i: tensor<4xi64>, %u: tensor<4xf32>) -> tensor<64xf32> {
  %0 = graft.scatter %u into %x[%i]
      : (tensor<4xf32>, tensor<64xf32>, tensor<4xi64>) -> tensor<64xf32>
  return %0 : tensor<64xf32>
}
// CHECK: func.func private @scatter{{.*}}checks = true
