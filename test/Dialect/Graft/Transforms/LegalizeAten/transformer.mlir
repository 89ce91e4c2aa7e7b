// RUN: graft-opt %s --graft-legalize-aten=fallback=false | FileCheck %s

!x = tensor<2x5x8xf32>

// A padding mask hides keys from every head and query.
// CHECK-LABEL: @attention(
func.func @attention(%x: !x, %qkv: tensor<24x8xf32>, %bias: tensor<24xf32>, %w: tensor<8x8xf32>,
                     %b: tensor<8xf32>, %padding: tensor<2x5xi1>) -> !x {
  // CHECK: graft.unary not
  // CHECK: graft.reshape {{.*}} -> tensor<2x1x1x5xi1>
  // CHECK-COUNT-3: graft.linear
  // CHECK: graft.attention {{.*}} {scale = 5.000000e-01 {{.*}} -> tensor<2x2x5x4xf32>
  // CHECK: graft.linear
  %0:2 = graft.aten "aten._native_multi_head_attention.default"(
      query = %x, key = %x, value = %x, embed_dim = 8, num_head = 2, qkv_weight = %qkv, qkv_bias = %bias,
      proj_weight = %w, proj_bias = %b, mask = %padding, need_weights = false, mask_type = 1)
      : (!x, !x, !x, tensor<24x8xf32>, tensor<24xf32>, tensor<8x8xf32>, tensor<8xf32>, tensor<2x5xi1>)
      -> (!x, tensor<0xf32>)
  return %0#0 : !x
}
