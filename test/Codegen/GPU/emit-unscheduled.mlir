// RUN: graft-opt %s --split-input-file --graft-form-kernels=target=cuda --graft-emit-gpu | FileCheck %s
// RUN: graft-opt %s --split-input-file --graft-form-kernels=target=cuda --graft-emit-gpu=arch=sm_75 \
// RUN:   | FileCheck %s --check-prefix=TURING --implicit-check-not=nvvm.

// A kernel without a schedule gets one for the GPU, which on Turing uses no mma or cp.async.
// TURING-COUNT-4: tensor_cores = false

// Quantized weights go to the tensor cores within one kernel.
// CHECK-LABEL: @bytes(
func.func @bytes(%x: tensor<256x512xbf16>, %w: tensor<512x256xi8>) -> tensor<256x256xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.cast %x : tensor<256x512xbf16> -> tensor<256x512xf32>
  %1 = graft.cast %w : tensor<512x256xi8> -> tensor<512x256xf32>
  %2 = graft.matmul %0, %1 : (tensor<256x512xf32>, tensor<512x256xf32>) -> tensor<256x256xf32>
  return %2 : tensor<256x256xf32>
}
// CHECK: #schedule.gpu_matmul<{{.*}} tensor_cores = true>

// -----

// Without the program's leave, f32 keeps all its bits.
// CHECK-LABEL: @exact(
func.func @exact(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = graft.linear %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// CHECK: #schedule.gpu_matmul<{{.*}} tensor_cores = false>

// -----

// With it, f32 goes to the tensor cores.
// CHECK-LABEL: @rounded(
func.func @rounded(%x: tensor<64x64xf32>) -> tensor<64x64xf32> attributes {graft.tf32} {
  %0 = graft.linear %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// CHECK: #schedule.gpu_matmul<{{.*}} tensor_cores = true>

// -----

// Causal attention is one kernel, which reads grouped heads where they lie.
// CHECK-LABEL: @attention(
func.func @attention(%q: tensor<4x64x32xf16>, %k: tensor<2x64x32xf16>) -> tensor<4x64x32xf16> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.attention %q, %k, %k {scale = 0.5, causal}
      : (tensor<4x64x32xf16>, tensor<2x64x32xf16>, tensor<2x64x32xf16>) -> tensor<4x64x32xf16>
  return %0 : tensor<4x64x32xf16>
}
// CHECK: #schedule.gpu_flash_attention<{{.*}} tensor_cores = true>
