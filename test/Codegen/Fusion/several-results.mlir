// RUN: graft-opt %s --split-input-file --graft-prepare --graft-form-kernels \
// RUN:   --mlir-print-debuginfo=false | FileCheck %s
// RUN: graft-opt %s --split-input-file --graft-prepare --graft-form-kernels=target=cuda \
// RUN:   --mlir-print-debuginfo=false | FileCheck %s

// A layer norm that saves its statistics is one row kernel.
// CHECK-LABEL: @norm(
// CHECK-NEXT: %[[ALL:.*]]:3 = graft.launch @row
// CHECK-NEXT: return %[[ALL]]#{{.}}, %[[ALL]]#{{.}}, %[[ALL]]#{{.}}
!x = tensor<8x64xf32>
!w = tensor<64xf32>
!s = tensor<8x1xf32>
func.func @norm(%x: !x, %w: !w, %b: !w) -> (!x, !s, !s) {
  %0:3 = graft.aten "aten.native_layer_norm.default"(input = %x, normalized_shape = [64],
      weight = %w, bias = %b, eps = 1.0e-5) : (!x, !w, !w) -> (!x, !s, !s)
  return %0#0, %0#1, %0#2 : !x, !s, !s
}

// -----

// An Adam update is one loop kernel that writes all three tensors in place.
// CHECK-LABEL: @adam(
// CHECK-SAME: %[[P:[^:]*]]: {{[^%]*}}%[[M:[^:]*]]: {{[^%]*}}%[[V:[^:]*]]:
// CHECK-NEXT: graft.launch @loop{{.*}} into %[[M]], %[[V]], %[[P]] :
// CHECK-NEXT: return
!t = tensor<100xf32>
func.func @adam(%p: !t {graft.origin = #graft.parameter<"m.p">}, %m: !t {graft.origin = #graft.buffer<"m.m">},
                %v: !t {graft.origin = #graft.buffer<"m.v">}, %g: !t)
    -> (!t {graft.writes = #graft.path<"m.p">}, !t {graft.writes = #graft.path<"m.m">},
        !t {graft.writes = #graft.path<"m.v">}) {
  %mean = graft.binary add %m, %g : !t
  %square = graft.binary mul %g, %g : !t
  %squares = graft.binary add %v, %square : !t
  %root = graft.unary sqrt %squares : !t
  %step = graft.binary div %mean, %root : !t
  %new = graft.binary sub %p, %step : !t
  return %new, %mean, %squares : !t, !t, !t
}

// -----

// Attention gives its log-sum-exp from the same kernel, and no score is stored.
// CHECK-LABEL: @attention(
// CHECK-NEXT: %{{.*}}:2 = graft.launch @attention
// CHECK-NEXT: return
// CHECK-NOT: x32x32xf32
!q = tensor<1x2x32x16xf32>
!s = tensor<1x2x32xf32>
func.func @attention(%q: !q, %k: !q, %v: !q) -> (!q, !s) {
  %0:2 = graft.aten "aten._scaled_dot_product_flash_attention_for_cpu.default"(query = %q, key = %k, value = %v)
      : (!q, !q, !q) -> (!q, !s)
  return %0#0, %0#1 : !q, !s
}

// -----

// A result that is not written in place gets fresh memory beside one that is.
// CHECK-LABEL: @mixed(
// CHECK-SAME: %[[B:[^:]*]]:
// CHECK-NEXT: %[[FRESH:.*]] = graft.alloc
// CHECK-NEXT: graft.launch @loop{{.*}} into %[[FRESH]], %[[B]] :
!t = tensor<8xf32>
func.func @mixed(%b: !t {graft.origin = #graft.buffer<"m.b">}) -> (!t, !t {graft.writes = #graft.path<"m.b">}) {
  %0 = graft.unary exp %b : !t
  %1 = graft.unary neg %b : !t
  return %0, %1 : !t, !t
}

// -----

// What the initializer computes stays apart from what each call does.
// CHECK-LABEL: @frozen(
// CHECK-NEXT: %[[ONCE:[^:]*]] = graft.launch
// CHECK-NEXT: %{{.*}}:2 = graft.launch @{{.*}}%[[ONCE]]
!t = tensor<8xf32>
func.func @frozen(%w: !t {graft.origin = #graft.parameter<"m.w">}, %x: !t) -> (!t, !t) {
  %0 = graft.unary exp %w : !t
  %1 = graft.binary add %0, %x : !t
  %2 = graft.binary mul %0, %x : !t
  return %1, %2 : !t, !t
}
