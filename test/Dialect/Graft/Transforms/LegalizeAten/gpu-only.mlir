// Only a trace on a GPU has these operators.
// RUN: graft-opt %s --graft-legalize-aten=fallback=false | FileCheck %s

!q = tensor<1x2x8x16xf16>
!o = !graft.object

// CHECK-LABEL: @flash(
func.func @flash(%q: !q) -> !q {
  // CHECK-NEXT: graft.attention {{.*}} {causal, scale = 2.500000e-01
  // CHECK-NEXT: return
  %0:9 = graft.aten "aten._scaled_dot_product_flash_attention.default"(query = %q, key = %q, value = %q, dropout_p = 0.0, is_causal = true, return_debug_mask = false)
      : (!q, !q, !q) -> (!q, tensor<1x2x8xf32>, !o, !o, !o, !o, tensor<2xui64>, tensor<ui64>, tensor<0xf16>)
  return %0#0 : !q
}

// The statistic is padded to 32 queries, and the seeds mean nothing without dropout.
// CHECK-LABEL: @efficient(
func.func @efficient(%q: !q, %bias: tensor<1x2x8x8xf16>) -> (!q, tensor<1x2x32xf32>, tensor<i64>) {
  // CHECK: graft.attention %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} {scale{{.*}} -> ({{.*}}, tensor<1x2x8xf32>)
  // CHECK: graft.full 0 : i64
  // CHECK: graft.concat {{.*}} -> tensor<1x2x32xf32>
  %0:4 = graft.aten "aten._scaled_dot_product_efficient_attention.default"(query = %q, key = %q, value = %q, attn_bias = %bias, compute_log_sumexp = true)
      : (!q, !q, !q, tensor<1x2x8x8xf16>) -> (!q, tensor<1x2x32xf32>, tensor<i64>, tensor<i64>)
  return %0#0, %0#1, %0#2 : !q, tensor<1x2x32xf32>, tensor<i64>
}

// CHECK-LABEL: @cudnn(
func.func @cudnn(%q: !q) -> !q {
  // CHECK-NEXT: graft.attention {{.*}} {scale = 5.000000e-01
  %0:9 = graft.aten "aten._scaled_dot_product_cudnn_attention.default"(query = %q, key = %q, value = %q, attn_bias = unit, compute_log_sumexp = false, scale = 0.5)
      : (!q, !q, !q) -> (!q, tensor<1x2x8x1xf32>, !o, !o, !o, !o, tensor<i64>, tensor<i64>, !o)
  return %0#0 : !q
}

// CHECK-LABEL: @flash_backward(
func.func @flash_backward(%q: !q, %statistic: tensor<1x2x8xf32>, %seed: tensor<2xui64>) -> (!q, !q, !q) {
  // CHECK: %[[OFFSET:.*]] = graft.reduce add
  // CHECK-COUNT-2: graft.attention_gradient {{.*}}, %[[OFFSET]] {causal, scale = 2.5
  %0:3 = graft.aten "aten._scaled_dot_product_flash_attention_backward.default"(grad_out = %q, query = %q, key = %q, value = %q, out = %q, logsumexp = %statistic, max_q = 8, max_k = 8, dropout_p = 0.0, is_causal = true, philox_seed = %seed)
      : (!q, !q, !q, !q, !q, tensor<1x2x8xf32>, tensor<2xui64>) -> (!q, !q, !q)
  return %0#0, %0#1, %0#2 : !q, !q, !q
}

!c = tensor<2xf32>

// CHECK-LABEL: @batch_norm(
func.func @batch_norm(%x: !q, %c: !c) -> !q {
  // CHECK: graft.full 2.500000e-01
  // CHECK: graft.unary rsqrt
  %0:4 = graft.aten "aten.cudnn_batch_norm.default"(input = %x, weight = %c, bias = %c, running_mean = %c, running_var = %c, training = false, exponential_average_factor = 0.1, epsilon = 0.25)
      : (!q, !c, !c, !c, !c) -> (!q, tensor<0xf32>, tensor<0xf32>, tensor<0xui8>)
  return %0#0 : !q
}

// CHECK-LABEL: @rms_norm(
func.func @rms_norm(%x: !q, %w: tensor<16xf16>) -> !q {
  // CHECK-NEXT: graft.rms_norm %{{.*}}, %{{.*}} {epsilon = 2.500000e-01
  %0:2 = graft.aten "aten._fused_rms_norm.default"(input = %x, normalized_shape = [16], weight = %w, eps = 0.25)
      : (!q, tensor<16xf16>) -> (!q, tensor<1x2x8x1xf32>)
  return %0#0 : !q
}

// Flash attention's last query sees the last key.
// CHECK-LABEL: @lower_right(
func.func @lower_right(%q: !q, %k: tensor<1x2x12x16xf16>) -> !q {
  // CHECK: graft.full 4 : i64
  // CHECK: graft.compare ge
  // CHECK: graft.attention {{.*}} {scale = {{.*}}tensor<1x2x8x12xi1>
  %0:9 = graft.aten "aten._scaled_dot_product_flash_attention.default"(query = %q, key = %k, value = %k, is_causal = true)
      : (!q, tensor<1x2x12x16xf16>, tensor<1x2x12x16xf16>) -> (!q, tensor<1x2x8xf32>, !o, !o, !o, !o, tensor<2xui64>, tensor<ui64>, tensor<0xf16>)
  return %0#0 : !q
}
