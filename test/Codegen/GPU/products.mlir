// RUN: graft-opt %s --split-input-file --graft-form-kernels=target=cuda --graft-emit-gpu | FileCheck %s
// RUN: graft-opt %s --split-input-file --graft-form-kernels=target=cuda --graft-emit-gpu=arch=sm_75 \
// RUN:   | FileCheck %s --check-prefix=TURING

// TURING-NOT: nvvm.

// Halves go through a pipeline of asynchronous copies to the tensor cores.
// CHECK-LABEL: @halves(
func.func @halves(%x: tensor<256x512xbf16>, %w: tensor<256x512xbf16>) -> tensor<256x256xbf16> {
  %0 = graft.linear %x, %w : (tensor<256x512xbf16>, tensor<256x512xbf16>) -> tensor<256x256xbf16>
  return %0 : tensor<256x256xbf16>
}
// CHECK: nvvm.cp.async.shared.global {{.*}} 16, cache = cg
// CHECK: nvvm.cp.async.wait.group
// CHECK-NEXT: gpu.barrier
// CHECK: nvvm.ldmatrix
// CHECK: nvvm.mma.sync {{.*}}bf16

// -----

// Quantized weights are read as bytes, and widened on their way to the tensor cores.
// CHECK-LABEL: @bytes(
func.func @bytes(%x: tensor<256x512xbf16>, %w: tensor<512x256xi8>) -> tensor<256x256xf32> {
  // CHECK-NEXT: graft.launch
  // CHECK-NEXT: return
  %0 = graft.cast %x : tensor<256x512xbf16> -> tensor<256x512xf32>
  %1 = graft.cast %w : tensor<512x256xi8> -> tensor<512x256xf32>
  %2 = graft.matmul %0, %1 : (tensor<256x512xf32>, tensor<512x256xf32>) -> tensor<256x256xf32>
  return %2 : tensor<256x256xf32>
}
// CHECK: arith.sitofp
// CHECK: nvvm.mma.sync {{.*}}bf16

// -----

// Without the program's leave, f32 keeps all its bits.
// CHECK-LABEL: @exact(
func.func @exact(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = graft.linear %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// CHECK-NOT: mma
// CHECK: gpu.return

// -----

// With it, f32 is rounded to TF32.
// CHECK-LABEL: @rounded(
func.func @rounded(%x: tensor<64x64xf32>) -> tensor<64x64xf32> attributes {graft.tf32} {
  %0 = graft.linear %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// CHECK: nvvm.convert.float.to.tf32
// CHECK: nvvm.mma.sync {{.*}}tf32

// -----

// Attention is one kernel, which reads grouped heads where they lie.
// CHECK-LABEL: @attention(
func.func @attention(%q: tensor<4x64x32xf16>, %k: tensor<2x64x32xf16>) -> tensor<4x64x32xf16> {
  // CHECK-NEXT: graft.launch @attention
  // CHECK-NEXT: return
  %0 = graft.attention %q, %k, %k {scale = 0.5, causal}
      : (tensor<4x64x32xf16>, tensor<2x64x32xf16>, tensor<2x64x32xf16>) -> tensor<4x64x32xf16>
  return %0 : tensor<4x64x32xf16>
}
// CHECK: nvvm.mma.sync
// CHECK: math.exp2
// CHECK: nvvm.mma.sync
