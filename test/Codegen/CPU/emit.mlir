// REQUIRES: x86
// RUN: graft-opt %s --split-input-file --graft-form-kernels=arch=x86-64-v4 \
// RUN:   --graft-emit-cpu=arch=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: graft-opt %s --split-input-file --graft-form-kernels=arch=x86-64-v3 \
// RUN:   --graft-emit-cpu=arch=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2

// A loop works on the processor's vectors, and its declaration says how to launch it.
// CHECK-LABEL: @loop(
func.func @loop(%x: tensor<4096xf32>, %y: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = graft.binary add %x, %y : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
// CHECK: func.func private @[[KERNEL:[a-z_0-9]+]]({{.*}}#plan.kernel<tasks =
// CHECK: module @kernels
// CHECK: func @[[KERNEL]](
// AVX512: arith.addf {{.*}} : vector<16xf32>
// AVX2: arith.addf {{.*}} : vector<8xf32>

// -----

// A kernel takes the symbols that it uses, and masks what is left of a dynamic row.
// CHECK-LABEL: @dynamic(
func.func @dynamic(%x: tensor<?xf32, #graft.sizes<s1>>)
    -> tensor<?xf32, #graft.sizes<s1>>
    attributes {graft.symbols = [#graft.symbol<min = 1>, #graft.symbol<min = 1>]} {
  %0 = graft.unary neg %x : tensor<?xf32, #graft.sizes<s1>>
  return %0 : tensor<?xf32, #graft.sizes<s1>>
}
// CHECK: #plan.kernel<{{.*}}symbols = [1]>
// CHECK: masked

// -----

// A row is summed in vectors.
// CHECK-LABEL: @row(
func.func @row(%x: tensor<8x512xf32>) -> tensor<8xf32> {
  %0 = graft.reduce add %x [1] : tensor<8x512xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
// CHECK: module @kernels
// CHECK: arith.addf {{.*}} : vector<

// -----

// A product accumulates with fused multiply-adds.
// CHECK-LABEL: @product(
func.func @product(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = graft.matmul %a, %b : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
// CHECK: module @kernels
// CHECK: {{fma|fmuladd}}

// -----

// Attention is one kernel.
// CHECK-LABEL: @attention(
// CHECK-SAME: %[[Q:[^:]+]]:
func.func @attention(%q: tensor<2x64x32xf32>) -> tensor<2x64x32xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @[[KERNEL:attention[a-z_0-9]*]](%[[Q]])
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<2x64x32xf32>, tensor<2x64x32xf32>, tensor<2x64x32xf32>) -> tensor<2x64x32xf32>
  return %0 : tensor<2x64x32xf32>
}
// CHECK: module @kernels
// CHECK: func @[[KERNEL]](
// CHECK: {{fma|fmuladd}}

// -----

// A gather asks for a status word.
// CHECK-LABEL: @gather(
func.func @gather(%x: tensor<64xf32>, %i: tensor<16xi64>) -> tensor<16xf32> {
  %0 = graft.gather %x[%i] : (tensor<64xf32>, tensor<16xi64>) -> tensor<16xf32>
  return %0 : tensor<16xf32>
}
// CHECK: #plan.kernel<{{.*}}checks = true
