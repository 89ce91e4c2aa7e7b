// RUN: graft-opt %s --graft-guard-views --mlir-print-local-scope | FileCheck %s

!rows = tensor<?xf32, #graft.sizes<s0>>

// A slice that a short input would not hold is guarded, and the guard names its line.
// CHECK-LABEL: @slice(
// CHECK-SAME: graft.guards = [#graft.guard<max(s0 - 6, -3), "a slice stays inside its input (m.py:7)">]
func.func @slice(%x: !rows) attributes {graft.symbols = [#graft.symbol<min = 2>]} {
  %0 = graft.slice %x dim 0 from <1> by 2 : !rows -> tensor<3xf32> loc("m.py":7:0)
  return
}

// The symbol's range can make the guard needless.
// CHECK-LABEL: @proved(
// CHECK-NOT: graft.guards
func.func @proved(%x: !rows) attributes {graft.symbols = [#graft.symbol<min = 6>]} {
  %0 = graft.slice %x dim 0 from <1> by 2 : !rows -> tensor<3xf32>
  return
}

// A slice counted from the end must not start before the beginning.
// CHECK-LABEL: @from_the_end(
// CHECK-SAME: graft.guards = [#graft.guard<max(min(0, s0 - 3), -3), "a slice
func.func @from_the_end(%x: !rows) attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  %0 = graft.slice %x dim 0 from <s0 - 3> by 1 : !rows -> tensor<3xf32>
  return
}

// A backward slice reaches furthest at its start.
// CHECK-LABEL: @backward(
// CHECK-SAME: graft.guards = [#graft.guard<max(s0 - 5, -3), "a slice
func.func @backward(%x: !rows) attributes {graft.symbols = [#graft.symbol<min = 2>]} {
  %0 = graft.slice %x dim 0 from <4> by -1 : !rows -> tensor<3xf32>
  return
}

// An empty slice passes its guard wherever it starts.
// CHECK-LABEL: @maybe_empty(
// CHECK-SAME: graft.guards = [#graft.guard<max(-s0, -s0 + s1 - 9), "a slice
func.func @maybe_empty(%x: !rows, %y: tensor<?xf32, #graft.sizes<s1>>)
    attributes {graft.symbols = [#graft.symbol<min = 0>, #graft.symbol<min = 0>]} {
  %0 = graft.slice %y dim 0 from <9> by 1 : tensor<?xf32, #graft.sizes<s1>> -> !rows
  return
}

// A reshape must not have more elements than its input.
// CHECK-LABEL: @reshape(
// CHECK-SAME: graft.guards = [#graft.guard<s0 - max(s0, 1000), "a reshape stays inside its input
func.func @reshape(%x: !rows) attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  %0 = graft.reshape %x : !rows -> tensor<?xf32, #graft.sizes<max(s0, 1000)>>
  return
}

// Earlier guards stay first, unless they hold for every size in range. Equal
// conditions share a guard.
// CHECK-LABEL: @appended(
// CHECK-SAME: graft.guards = [#graft.guard<s0 - 3, "n > 2">, #graft.guard<max(s0 - 4, -4), "{{[^"]*}}">]
func.func @appended(%x: !rows)
    attributes {graft.guards = [#graft.guard<s0 - 2, "n > 1">, #graft.guard<s0 - 3, "n > 2">],
                graft.symbols = [#graft.symbol<min = 2>]} {
  %0 = graft.slice %x dim 0 from <0> by 1 : !rows -> tensor<4xf32>
  %1 = graft.slice %x dim 0 from <3> by -1 : !rows -> tensor<4xf32>
  return
}

// A size that depends on data is not known at the call, so it is tested where
// it is used.
// CHECK-LABEL: @data_dependent(
// CHECK-NOT: graft.guards
// CHECK: graft.expect <{{.*}}s0 - 4{{.*}}> "a slice reaches outside its input"
// CHECK-NEXT: graft.slice
func.func @data_dependent(%x: tensor<8xf32>) attributes {graft.symbols = [#graft.symbol<min = 0>]} {
  %0 = graft.aten "aten.unique.default"(self = %x) : (tensor<8xf32>) -> !rows
  %1 = graft.slice %0 dim 0 from <0> by 1 : !rows -> tensor<4xf32>
  return
}
