// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// Every kind of argument rule and result rule keeps its fields.
// CHECK-LABEL: @rules(
// CHECK-SAME: #graft.convention<[<tensor #graft.argument<"arg0"> at 0>,
// CHECK-SAME: <scalar #graft.argument<"arg1"> at 1>,
// CHECK-SAME: <object #graft.argument<"arg2"> at 2>,
// CHECK-SAME: <size #graft.argument<"n"> = #graft.size<s0>>,
// CHECK-SAME: <guarded #graft.argument<"mode"> = "fast">,
// CHECK-SAME: <dropped #graft.parameter<"m.w">>]
// CHECK-SAME: -> [<computed at 0>, <input at 0>,
// CHECK-SAME: <repeat at 0 = #graft.view<<2>, <2>, 1>>,
// CHECK-SAME: <size = #graft.size<2 * s0>>, <constant = true>, <none>, <write at 0>]>
func.func private @rules(tensor<4xf32>, i64, !graft.object)
    -> (tensor<4xf32>, tensor<4xf32> {graft.writes = #graft.path<"arg0">})
    attributes {graft.convention = #graft.convention<
      [<tensor #graft.argument<"arg0"> at 0>,
       <scalar #graft.argument<"arg1"> at 1>,
       <object #graft.argument<"arg2"> at 2>,
       <size #graft.argument<"n"> = #graft.size<s0>>,
       <guarded #graft.argument<"mode"> = "fast">,
       <dropped #graft.parameter<"m.w">>]
      -> [<computed at 0>, <input at 0>, <repeat at 0 = #graft.view<<2>, <2>, 1>>,
          <size = #graft.size<2 * s0>>, <constant = true>, <none>, <write at 0>]>}
