// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// A symbol prints only the fields that differ from their defaults.
// CHECK-LABEL: @symbols(
func.func @symbols()
    attributes {graft.symbols = [#graft.symbol<hint = 8, max = 512, min = 1>, #graft.symbol<min = 0>]} {
  // CHECK-SAME: [#graft.symbol<min = 1, max = 512, hint = 8>, #graft.symbol<>]
  return
}

// Constants fold, and division rounds down.
// CHECK-LABEL: @constants(
func.func @constants()
    attributes {test.sizes = #graft.sizes<2 + 3 * 4, floordiv(-7, 2), mod(-7, 2), min(3, 5), max(3, 5)>} {
  // CHECK-SAME: #graft.sizes<14, -4, 1, 3, 5>
  return
}

// Like terms combine and cancel.
// CHECK-LABEL: @like_terms(
func.func @like_terms()
    attributes {test.sizes = #graft.sizes<s0 + s0, s1 - s1, -(-s0), 0 * s0>} {
  // CHECK-SAME: #graft.sizes<2 * s0, 0, s0, 0>
  return
}

// The order of terms and factors does not matter.
// CHECK-LABEL: @order(
func.func @order() attributes {test.sizes = #graft.sizes<1 + s1 + s0, s1 * 2 * s0>} {
  // CHECK-SAME: #graft.sizes<s0 + s1 + 1, 2 * s0 * s1>
  return
}

// Products distribute over sums.
// CHECK-LABEL: @distribution(
func.func @distribution() attributes {test.size = #graft.size<(s0 + 1) * (s0 - 1)>} {
  // CHECK-SAME: #graft.size<s0 * s0 - 1>
  return
}

// Multiples of a divisor leave the division.
// CHECK-LABEL: @exact_division(
func.func @exact_division()
    attributes {test.sizes = #graft.sizes<floordiv(8 * s0 + 5, 4), mod(8 * s0 + 5, 4), floordiv(s0 * s1, s1)>} {
  // CHECK-SAME: #graft.sizes<2 * s0 + 1, 1, s0>
  return
}

// What cannot be simplified stays.
// CHECK-LABEL: @functions(
func.func @functions()
    attributes {test.sizes = #graft.sizes<floordiv(s0, 4), mod(s0, s1), min(s0, s1), max(s0, s1)>} {
  // CHECK-SAME: #graft.sizes<floordiv(s0, 4), mod(s0, s1), min(s0, s1), max(s0, s1)>
  return
}

// Two spellings of a size give the same type.
// CHECK-LABEL: @equal_types(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @equal_types(%x: tensor<?x4x?xf32, #graft.sizes<s0 + s0, 1 + s1>>)
    -> tensor<?x4x?xf32, #graft.sizes<2 * s0, s1 + 1>>
    attributes {graft.symbols = [#graft.symbol<min = 1>, #graft.symbol<min = 1>]} {
  // CHECK: return %[[X]] : tensor<?x4x?xf32, #graft.sizes<2 * s0, s1 + 1>>
  return %x : tensor<?x4x?xf32, #graft.sizes<s0 + s0, 1 + s1>>
}

// A guard keeps its margin and its text.
// CHECK-LABEL: @guards(
func.func @guards()
    attributes {graft.symbols = [#graft.symbol<min = 1>], graft.guards = [#graft.guard<s0 - 2, "x.size(0) > 1 (m.py:12)">]} {
  // CHECK-SAME: #graft.guard<s0 - 2, "x.size(0) > 1 (m.py:12)">
  return
}
