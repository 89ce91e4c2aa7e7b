// The first call is the default.
// RUN: graft-opt %s --graft-extract-module=module=act | FileCheck %s -DOP=exp

// A later call can be chosen, and is the only call of the new root.
// RUN: graft-opt %s --graft-extract-module="module=act call=1" | FileCheck %s -DOP=neg

// CHECK: #[[ROOT:.+]] = #graft.module<"model", "Act">
// CHECK: @forward(%[[X:[a-z0-9_]+]]:
// CHECK-SAME: graft.modules = [#[[ROOT]]]
// CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.unary [[OP]] %[[X]]
// CHECK-NEXT: return %[[Y]] :
#root = #graft.module<"net", "Net">
#first = #graft.module<"net.act", "Act", parent = #root>
#second = #graft.module<"net.act", "Act", call = 1, parent = #root>
func.func @forward(%x: tensor<4xf32>)
    -> tensor<4xf32> attributes {graft.modules = [#root, #first, #second]} {
  %0 = graft.unary exp %x : tensor<4xf32> loc(fused<#first>["m.py":1:0])
  %1 = graft.unary neg %0 : tensor<4xf32> loc(fused<#second>["m.py":2:0])
  return %1 : tensor<4xf32>
}
