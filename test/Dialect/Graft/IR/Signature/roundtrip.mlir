// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// Arguments carry tags, strides and values.
// CHECK-LABEL: @arguments(
func.func @arguments(
    %w: tensor<2x3xf32> {graft.frozen, graft.static, graft.strides = #graft.sizes<1, 2>},
    %n: i64 {graft.value = #graft.size<s0>},
    %mode: !graft.object {graft.value = "fast"},
    %b: tensor<1xi16> {graft.value = dense<[1, 0]> : tensor<2xi8>})
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-SAME: {graft.frozen, graft.static, graft.strides = #graft.sizes<1, 2>}
  // CHECK-SAME: i64 {graft.value = #graft.size<s0>}
  // CHECK-SAME: !graft.object {graft.value = "fast"}
  // CHECK-SAME: {graft.value = dense<[1, 0]> : tensor<2xi8>}
  return
}

// A write may name any path of a tied tensor.
// CHECK-LABEL: @write(
func.func @write(%b: tensor<4xf32> {graft.origin = #graft.buffer<"m.a" = "m.b">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK-SAME: -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">})
  return %b : tensor<4xf32>
}

// A result may view an input or another result.
// CHECK-LABEL: @aliases(
func.func @aliases(%x: tensor<4xf32>, %y: tensor<2xf32>)
    -> (tensor<2xf32> {graft.alias = #graft.alias<input 0, offset = 2>},
        tensor<2xf32>,
        tensor<2xf32> {graft.alias = #graft.alias<result 1, offset = 0>}) {
  // CHECK-SAME: #graft.alias<input 0, offset = 2>
  // CHECK-SAME: #graft.alias<result 1, offset = 0>
  return %y, %y, %y : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

// The front end's text and a delegate's name are strings.
// CHECK-LABEL: @strings(
func.func @strings() attributes {graft.delegate = "pytorch", graft.frontend = "{}"} {
  // CHECK-SAME: {graft.delegate = "pytorch", graft.frontend = "{}"}
  return
}

// A kernel names its emitter.
// CHECK-LABEL: @kernel(
func.func @kernel(%x: tensor<2x4xf32>)
    -> tensor<2x4xf32>
    attributes {graft.in_place, graft.kernel = #graft.emitter<row>, graft.row_rank = 1} {
  // CHECK-SAME: {graft.in_place, graft.kernel = #graft.emitter<row>, graft.row_rank = 1 : i64}
  return %x : tensor<2x4xf32>
}
