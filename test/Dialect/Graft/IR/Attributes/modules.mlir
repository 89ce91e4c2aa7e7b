// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt --canonicalize | FileCheck %s

// An op's module, its callers and its source line survive a pipe.
// CHECK-DAG: #[[ROOT:.+]] = #graft.module<"model", "Net">
// CHECK-DAG: #[[FIRST:.+]] = #graft.module<"model.'act fn'", "GELU", parent = #[[ROOT]]>
// CHECK-DAG: #[[SECOND:.+]] = #graft.module<"model.'act fn'", "GELU", call = 1, parent = #[[ROOT]]>
#root = #graft.module<"model", "Net">
#first = #graft.module<"model.'act fn'", "GELU", parent = #root>
#second = #graft.module<"model.'act fn'", "GELU", parent = #root, call = 1>

// CHECK: graft.modules = [#[[ROOT]], #[[FIRST]], #[[SECOND]]]
func.func @forward(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.modules = [#root, #first, #second]} {
  // CHECK: graft.unary gelu {{.*}} loc(#[[AT:loc[0-9]*]])
  %0 = graft.unary gelu %x : tensor<4xf32> loc(fused<#second>["m.py":9:4])
  return %0 : tensor<4xf32>
}
// CHECK: #[[LINE:loc[0-9]*]] = loc("m.py":9:4)
// CHECK: #[[AT]] = loc(fused<#[[SECOND]]>[#[[LINE]]])
