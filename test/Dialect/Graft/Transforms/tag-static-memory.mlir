// RUN: graft-opt %s --graft-tag-static-memory | FileCheck %s

// What the model holds is static, and what the caller passes is not.
// CHECK-LABEL: @origins(
func.func @origins(
    %w: tensor<4xf32> {graft.origin = #graft.parameter<"m.w">},
    %b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">},
    %c: tensor<4xf32> {graft.origin = #graft.constant<"m.c">},
    %x: tensor<4xf32> {graft.origin = #graft.argument<"x">}) {
  // CHECK-SAME: {graft.origin = #graft.parameter<"m.w">, graft.static}
  // CHECK-SAME: {graft.origin = #graft.buffer<"m.b">, graft.static}
  // CHECK-SAME: {graft.origin = #graft.constant<"m.c">, graft.static}
  // CHECK-SAME: {graft.origin = #graft.argument<"x">}
  return
}

// A cache is written, yet stays where it is.
// CHECK-LABEL: @written(
func.func @written(%cache: tensor<4xf32> {graft.origin = #graft.buffer<"m.cache">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.cache">}) {
  // CHECK-SAME: {graft.origin = #graft.buffer<"m.cache">, graft.static}
  %0 = graft.unary exp %cache : tensor<4xf32>
  return %0 : tensor<4xf32>
}
