// RUN: graft-opt %s --graft-filter-arguments | FileCheck %s
// RUN: graft-opt %s --graft-filter-arguments --graft-filter-arguments | FileCheck %s

// An unused tensor is dropped, and later ones move up.
// CHECK-LABEL: @unused(
func.func @unused(
    %w: tensor<8xf32> {graft.origin = #graft.parameter<"m.w">},
    %x: tensor<4xf32> {graft.origin = #graft.argument<"x">})
    -> tensor<4xf32> {
  // CHECK-SAME: %{{[^:]+}}: tensor<4xf32>
  // CHECK-SAME: <[<dropped #graft.parameter<"m.w">>, <tensor #graft.argument<"x"> at 0>]
  return %x : tensor<4xf32>
}

// An unused tensor stays if it alone gives a symbol its value.
// CHECK-LABEL: @binds_symbol(
func.func @binds_symbol(
    %x: tensor<?xf32, #graft.sizes<s0>>,
    %y: tensor<?xf32, #graft.sizes<s0>>)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-SAME: <[<tensor #graft.argument<"arg0"> at 0>, <dropped #graft.argument<"arg1">>]
  return
}

// A buffer that is written stays, though nothing reads it.
// CHECK-LABEL: @only_written(
func.func @only_written(
    %b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">},
    %x: tensor<4xf32>)
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK-SAME: <[<tensor #graft.buffer<"m.b"> at 0>, <tensor #graft.argument<"arg1"> at 1>]
  return %x : tensor<4xf32>
}

// A size that a tensor supplies is computed, not passed.
// CHECK-LABEL: @size(
func.func @size(
    %n: i64 {graft.value = #graft.size<s0>},
    %x: tensor<?xf32, #graft.sizes<s0>>)
    -> tensor<?xf32, #graft.sizes<s0>>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-SAME: <[<size #graft.argument<"arg0"> = #graft.size<s0>>, <tensor #graft.argument<"arg1"> at 0>]
  // CHECK: %[[SIZE:[a-z0-9_]+]] = graft.size <s0>
  // CHECK: other = %[[SIZE]]
  %0 = graft.aten "aten.mul.Tensor"(self = %x, other = %n)
      : (tensor<?xf32, #graft.sizes<s0>>, i64) -> tensor<?xf32, #graft.sizes<s0>>
  return %0 : tensor<?xf32, #graft.sizes<s0>>
}

// Any other integer is passed, and gets a symbol that may be negative.
// CHECK-LABEL: @scalar(
func.func @scalar(%n: i64) {
  // CHECK-SAME: i64 {graft.origin = #graft.argument<"arg0">, graft.value = #graft.size<s0>}
  // CHECK-SAME: <[<scalar #graft.argument<"arg0"> at 0>]
  // CHECK-SAME: graft.symbols = [#graft.symbol<min = -9223372036854775808
  return
}

// Values fixed by tracing are guarded.
// CHECK-LABEL: @guarded(
func.func @guarded(
    %n: i64 {graft.value = #graft.size<3>},
    %mode: !graft.object {graft.value = "fast"}) {
  // CHECK-SAME: ) attributes
  // CHECK-SAME: <[<guarded #graft.argument<"arg0"> = 3 : i64>, <guarded #graft.argument<"arg1"> = "fast">]
  return
}

// An object is passed only if an operator uses it.
// CHECK-LABEL: @objects(
func.func @objects(%unused: !graft.object, %used: !graft.object) {
  // CHECK-SAME: <[<dropped #graft.argument<"arg0">>, <object #graft.argument<"arg1"> at 0>]
  graft.aten ordered "aten._print.default"(s = %used) : (!graft.object) -> ()
  return
}

// -----

// A tensor that only decided a branch is still passed, so that its type is checked.
// CHECK-LABEL: @only_guarded(
// CHECK-SAME: tensor<3xf32>
func.func @only_guarded(%x: tensor<3xf32> {graft.origin = #graft.argument<"x">})
    attributes {graft.guards = [#graft.argument_guard<rank of "x", "x.dim() == 1">]} {
  return
}
