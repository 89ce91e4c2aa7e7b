// RUN: graft-opt %s -split-input-file --graft-extract-module=module=block \
// RUN:   --mlir-print-local-scope --mlir-print-debuginfo=false | FileCheck %s

// The module becomes the root, its children follow it, and other modules go.
// CHECK-LABEL: @rerooted(
// CHECK-SAME: %[[X:[a-z0-9_]+]]: tensor<4xf32> {graft.origin = #graft.argument<"input0">}
// CHECK-SAME: %[[W:[a-z0-9_]+]]: tensor<4xf32> {graft.origin = #graft.parameter<"model.proj.weight">}
// CHECK-SAME: graft.modules = [#graft.module<"model", "Block">,
// CHECK-SAME: #graft.module<"model.proj", "Linear", parent = {{[^,]*}}"model", "Block">>]
// CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.binary mul %[[X]], %[[W]]
// CHECK-NEXT: return %[[Y]] :
#root = #graft.module<"net", "Net">
#block = #graft.module<"net.block", "Block", parent = #root>
#proj = #graft.module<"net.block.proj", "Linear", parent = #block>
func.func @rerooted(
    %w: tensor<4xf32> {graft.origin = #graft.parameter<"net.block.proj.weight">},
    %x: tensor<4xf32> {graft.origin = #graft.argument<"x">})
    -> tensor<4xf32> attributes {graft.modules = [#root, #block, #proj]} {
  %0 = graft.unary exp %x : tensor<4xf32> loc(fused<#root>["m.py":1:0])
  %1 = graft.binary mul %0, %w : tensor<4xf32> loc(fused<#proj>["m.py":2:0])
  %2 = graft.unary neg %1 : tensor<4xf32> loc(fused<#root>["m.py":3:0])
  return %2 : tensor<4xf32>
}

// -----

// A weight of another module keeps its key under the root `outer`.
// CHECK-LABEL: @borrowed(
// CHECK-SAME: #graft.parameter<"outer.embed.weight">
// CHECK-SAME: #graft.parameter<"outer.embed.table" = "model.table">
#block = #graft.module<"net.block", "Block">
func.func @borrowed(
    %w: tensor<4xf32> {graft.origin = #graft.parameter<"net.embed.weight">},
    %tied: tensor<4xf32> {graft.origin = #graft.parameter<"net.embed.table" = "net.block.table">})
    -> tensor<4xf32> attributes {graft.modules = [#block]} {
  %0 = graft.binary mul %w, %tied : tensor<4xf32> loc(fused<#block>["m.py":1:0])
  return %0 : tensor<4xf32>
}

// -----

// Activations are numbered by first use, and only values used outside are results.
// CHECK-LABEL: @activations(
// CHECK-SAME: %[[B:[a-z0-9_]+]]: tensor<4xf32> {graft.origin = #graft.argument<"input0">}
// CHECK-SAME: %[[A:[a-z0-9_]+]]: tensor<4xf32> {graft.origin = #graft.argument<"input1">})
// CHECK-NEXT: %[[INNER:[a-z0-9_]+]] = graft.unary exp %[[B]]
// CHECK-NEXT: %[[SUM:[a-z0-9_]+]] = graft.binary add %[[INNER]], %[[A]]
// CHECK-NEXT: %[[PRODUCT:[a-z0-9_]+]] = graft.binary mul %[[SUM]], %[[B]]
// CHECK-NEXT: return %[[SUM]], %[[PRODUCT]] :
#block = #graft.module<"net.block", "Block">
func.func @activations(%a: tensor<4xf32>, %b: tensor<4xf32>, %unused: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>) attributes {graft.modules = [#block]} {
  %0 = graft.unary exp %b : tensor<4xf32> loc(fused<#block>["m.py":1:0])
  %1 = graft.binary add %0, %a : tensor<4xf32> loc(fused<#block>["m.py":2:0])
  %2 = graft.binary mul %1, %b : tensor<4xf32> loc(fused<#block>["m.py":3:0])
  %3 = graft.unary neg %1 : tensor<4xf32>
  return %2, %3 : tensor<4xf32>, tensor<4xf32>
}

// -----

// The module's write stays a write, even of a buffer it never reads; other writes go.
// CHECK-LABEL: @writes(
// CHECK-SAME: {graft.origin = #graft.buffer<"model.last">})
// CHECK-SAME: -> (tensor<4xf32> {graft.writes = #graft.path<"model.last">})
// CHECK-NEXT: %[[NEW:[a-z0-9_]+]] = graft.unary exp
// CHECK-NEXT: return %[[NEW]] :
#block = #graft.module<"net.block", "Block">
func.func @writes(
    %last: tensor<4xf32> {graft.origin = #graft.buffer<"net.block.last">},
    %count: tensor<4xf32> {graft.origin = #graft.buffer<"net.count">},
    %x: tensor<4xf32>)
    -> (tensor<4xf32> {graft.writes = #graft.path<"net.block.last">},
        tensor<4xf32> {graft.writes = #graft.path<"net.count">})
    attributes {graft.modules = [#block]} {
  %0 = graft.unary exp %x : tensor<4xf32> loc(fused<#block>["m.py":1:0])
  %1 = graft.unary neg %count : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// -----

// A write to an argument follows the argument's new name.
// CHECK-LABEL: @written_argument(
// CHECK-SAME: -> (tensor<4xf32> {graft.writes = #graft.path<"input0">})
#block = #graft.module<"net.block", "Block">
func.func @written_argument(%x: tensor<4xf32> {graft.origin = #graft.argument<"x">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"x">})
    attributes {graft.modules = [#block]} {
  %0 = graft.unary exp %x : tensor<4xf32> loc(fused<#block>["m.py":1:0])
  return %0 : tensor<4xf32>
}

// -----

// A symbol that no input's size gives becomes an argument.
// CHECK-LABEL: @symbol_inside_a_size(
// CHECK-SAME: i64 {graft.origin = #graft.argument<"s0">, graft.value = #graft.size<s0>})
#block = #graft.module<"net.block", "Block">
func.func @symbol_inside_a_size(%x: tensor<?x2xf32, #graft.sizes<s0>>)
    -> tensor<?xf32, #graft.sizes<2 * s0>>
    attributes {graft.modules = [#block], graft.symbols = [#graft.symbol<min = 1>]} {
  %0 = graft.reshape %x : tensor<?x2xf32, #graft.sizes<s0>> -> tensor<?xf32, #graft.sizes<2 * s0>>
  %1 = graft.unary exp %0 : tensor<?xf32, #graft.sizes<2 * s0>> loc(fused<#block>["m.py":1:0])
  return %1 : tensor<?xf32, #graft.sizes<2 * s0>>
}

// -----

// A symbol that an input gives needs no argument, and only guards on used symbols stay.
// CHECK-LABEL: @guards(
// CHECK-SAME: {graft.origin = #graft.argument<"input0">})
// CHECK-SAME: graft.guards = [#graft.guard<s0 - 2, "kept">]
#block = #graft.module<"net.block", "Block">
func.func @guards(%x: tensor<?xf32, #graft.sizes<s0>>, %y: tensor<?xf32, #graft.sizes<s1>>)
    -> tensor<?xf32, #graft.sizes<s0>>
    attributes {graft.modules = [#block],
                graft.guards = [#graft.guard<s0 - 2, "kept">, #graft.guard<s1 - s0, "dropped">],
                graft.symbols = [#graft.symbol<min = 1>, #graft.symbol<min = 1>]} {
  %0 = graft.unary exp %x : tensor<?xf32, #graft.sizes<s0>> loc(fused<#block>["m.py":1:0])
  return %0 : tensor<?xf32, #graft.sizes<s0>>
}

// -----

// A size computed outside is computed again instead of passed.
// CHECK-LABEL: @outer_size(
// CHECK-SAME: {graft.origin = #graft.argument<"input0">})
// CHECK-NEXT: %[[N:[a-z0-9_]+]] = graft.size <s0>
// CHECK-NEXT: graft.aten "aten.mul.Tensor"({{.*}}other = %[[N]])
#block = #graft.module<"net.block", "Block">
!rows = tensor<?xf32, #graft.sizes<s0>>
func.func @outer_size(%x: !rows) -> !rows
    attributes {graft.modules = [#block], graft.symbols = [#graft.symbol<min = 1>]} {
  %n = graft.size <s0>
  %0 = graft.aten "aten.mul.Tensor"(self = %x, other = %n)
      : (!rows, i64) -> !rows loc(fused<#block>["m.py":1:0])
  return %0 : !rows
}
