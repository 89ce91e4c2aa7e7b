// RUN: graft-opt %s --graft-tag-constants | FileCheck %s
// RUN: graft-opt %s --graft-tag-constants=freeze=false \
// RUN:   | FileCheck %s --check-prefix=LIVE --implicit-check-not=graft.frozen

// LIVE: @origins

// Unwritten state is frozen, and an argument is not.
// CHECK-LABEL: @origins(
func.func @origins(
    %w: tensor<4xf32> {graft.origin = #graft.parameter<"m.w">},
    %b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">},
    %c: tensor<4xf32> {graft.origin = #graft.constant<"m.c">},
    %x: tensor<4xf32> {graft.origin = #graft.argument<"x">}) {
  // CHECK-SAME: {graft.frozen, graft.origin = #graft.parameter<"m.w">}
  // CHECK-SAME: {graft.frozen, graft.origin = #graft.buffer<"m.b">}
  // CHECK-SAME: {graft.frozen, graft.origin = #graft.constant<"m.c">}
  // CHECK-SAME: {graft.origin = #graft.argument<"x">}
  return
}

// A buffer is not frozen even if its write has nothing to do with its read.
// CHECK-LABEL: @written_far_away(
func.func @written_far_away(
    %state: tensor<4xf32> {graft.origin = #graft.buffer<"m.state">},
    %x: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32> {graft.writes = #graft.path<"m.state">}) {
  // CHECK-SAME: {graft.origin = #graft.buffer<"m.state">}
  %0 = graft.binary mul %state, %x : tensor<4xf32>
  %1 = graft.unary exp %x : tensor<4xf32>
  %2 = graft.unary neg %1 : tensor<4xf32>
  return %0, %2 : tensor<4xf32>, tensor<4xf32>
}

// A buffer that a write only reads is frozen.
// CHECK-LABEL: @read_by_a_write(
func.func @read_by_a_write(
    %step: tensor<4xf32> {graft.origin = #graft.buffer<"m.step">},
    %total: tensor<4xf32> {graft.origin = #graft.buffer<"m.total">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.total">}) {
  // CHECK-SAME: {graft.frozen, graft.origin = #graft.buffer<"m.step">}
  // CHECK-SAME: {graft.origin = #graft.buffer<"m.total">}
  %0 = graft.binary add %total, %step : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A write through either path of a tied parameter counts.
// CHECK-LABEL: @tied(
func.func @tied(%w: tensor<4xf32> {graft.origin = #graft.parameter<"m.one" = "m.two">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.two">}) {
  // CHECK-SAME: {graft.origin = #graft.parameter<"m.one" = "m.two">}
  %0 = graft.unary neg %w : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// What another entry point writes is not frozen.
// CHECK-LABEL: @reads_what_another_writes(
func.func @reads_what_another_writes(
    %state: tensor<4xf32> {graft.origin = #graft.buffer<"m.state">}) -> tensor<4xf32> {
  // CHECK-SAME: {graft.origin = #graft.buffer<"m.state">}
  return %state : tensor<4xf32>
}
