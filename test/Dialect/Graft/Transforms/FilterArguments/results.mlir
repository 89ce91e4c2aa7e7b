// RUN: graft-opt %s --graft-filter-arguments | FileCheck %s

// None, constants and sizes are recorded, not returned.
// CHECK-LABEL: @python_values(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @python_values(%x: tensor<?xf32, #graft.sizes<s0>>)
    -> (!graft.object, !graft.object, i64, tensor<?xf32, #graft.sizes<s0>>)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-SAME: -> [<none>, <constant = "done">, <size = #graft.size<2 * s0>>, <computed at 0>]
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.unary exp %[[X]]
  // CHECK-NEXT: return %[[Y]] :
  %none = graft.object unit
  %text = graft.object "done"
  %n = graft.size <2 * s0>
  %0 = graft.unary exp %x : tensor<?xf32, #graft.sizes<s0>>
  return %none, %text, %n, %0 : !graft.object, !graft.object, i64, tensor<?xf32, #graft.sizes<s0>>
}

// A write names the original position of its argument.
// CHECK-LABEL: @write(
func.func @write(
    %unused: !graft.object,
    %b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK-SAME: -> [<write at 1>]
  %0 = graft.unary exp %b : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// An input that is returned as it is needs no result.
// CHECK-LABEL: @input(
func.func @input(%x: tensor<4xf32>, %o: !graft.object)
    -> (tensor<4xf32> {graft.alias = #graft.alias<input 0, offset = 0>}, !graft.object) {
  // CHECK-SAME: -> [<input at 0>, <input at 1>]
  // CHECK-NEXT: return loc
  return %x, %o : tensor<4xf32>, !graft.object
}

// The caller builds a view of an input, so its ops go.
// CHECK-LABEL: @view_of_input(
func.func @view_of_input(%x: tensor<8xf32>)
    -> (tensor<3xf32> {graft.alias = #graft.alias<input 0, offset = 1>, graft.strides = #graft.sizes<2>}) {
  // CHECK-SAME: -> [<input at 0 = #graft.view<<3>, <2>, 1>>]
  // CHECK-NEXT: return loc
  %0 = graft.slice %x dim 0 from <1> by 2 : tensor<8xf32> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// A result that shares another's memory is computed once.
// CHECK-LABEL: @repeat(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @repeat(%x: tensor<4xf32>)
    -> (tensor<4xf32>,
        tensor<4xf32> {graft.alias = #graft.alias<result 0, offset = 0>},
        tensor<2x2xf32> {graft.alias = #graft.alias<result 0, offset = 0>}) {
  // CHECK-SAME: -> [<computed at 0>, <repeat at 0>, <repeat at 0 = #graft.view<<2, 2>, <2, 1>, 0>>]
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.unary exp %[[X]]
  // CHECK-NEXT: return %[[Y]] :
  %0 = graft.unary exp %x : tensor<4xf32>
  %1 = graft.reshape %0 : tensor<4xf32> -> tensor<2x2xf32>
  return %0, %0, %1 : tensor<4xf32>, tensor<4xf32>, tensor<2x2xf32>
}
