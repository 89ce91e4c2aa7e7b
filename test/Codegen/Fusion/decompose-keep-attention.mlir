// RUN: graft-opt %s --graft-decompose=keep-attention | FileCheck %s

// Attention that suits the emitter stays whole.
// CHECK-LABEL: @kept(
// CHECK-SAME: %[[Q:[^:]+]]:
func.func @kept(%q: tensor<?x64xf32, #graft.sizes<s0>>)
    -> tensor<?x64xf32, #graft.sizes<s0>>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.attention %[[Q]], %[[Q]], %[[Q]]
  %0 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<?x64xf32, #graft.sizes<s0>>, tensor<?x64xf32, #graft.sizes<s0>>, tensor<?x64xf32, #graft.sizes<s0>>) -> tensor<?x64xf32, #graft.sizes<s0>>
  return %0 : tensor<?x64xf32, #graft.sizes<s0>>
}

// The emitter needs a fixed head size.
// CHECK-LABEL: @dynamic_depth(
// CHECK-SAME: %[[Q:[^:]+]]:
func.func @dynamic_depth(%q: tensor<8x?xf32, #graft.sizes<s0>>)
    -> tensor<8x?xf32, #graft.sizes<s0>>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NOT: graft.attention
  // CHECK: graft.matmul %[[Q]],
  %0 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<8x?xf32, #graft.sizes<s0>>, tensor<8x?xf32, #graft.sizes<s0>>, tensor<8x?xf32, #graft.sizes<s0>>) -> tensor<8x?xf32, #graft.sizes<s0>>
  return %0 : tensor<8x?xf32, #graft.sizes<s0>>
}
