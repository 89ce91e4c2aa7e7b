// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// A gather may wrap negative indices.
// CHECK-LABEL: @gather(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:{{[^%]*}}%[[J:[^:]+]]:
func.func @gather(%x: tensor<9x4xf32>, %i: tensor<2xi64>, %j: tensor<2xi64>) {
  // CHECK-NEXT: graft.gather %[[X]][%[[I]], %[[J]]] : {{.*}} -> tensor<2xf32>
  %0 = graft.gather %x[%i, %j]
      : (tensor<9x4xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<2xf32>
  // CHECK-NEXT: graft.gather %[[X]][%[[I]], %[[J]]] wrap : {{.*}} -> tensor<2xf32>
  %1 = graft.gather %x[%i, %j] wrap
      : (tensor<9x4xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<2xf32>
  return
}

// So may a scatter.
// CHECK-LABEL: @scatter(
// CHECK-SAME: %[[U:[^:]+]]:{{[^%]*}}%[[X:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:
func.func @scatter(%u: tensor<2xf32>, %x: tensor<9xf32>, %i: tensor<2xi64>) {
  // CHECK-NEXT: graft.scatter %[[U]] into %[[X]][%[[I]]] : {{.*}} -> tensor<9xf32>
  %0 = graft.scatter %u into %x[%i]
      : (tensor<2xf32>, tensor<9xf32>, tensor<2xi64>) -> tensor<9xf32>
  // CHECK-NEXT: graft.scatter %[[U]] into %[[X]][%[[I]]] wrap : {{.*}} -> tensor<9xf32>
  %1 = graft.scatter %u into %x[%i] wrap
      : (tensor<2xf32>, tensor<9xf32>, tensor<2xi64>) -> tensor<9xf32>
  return
}

// So may a checked index.
// CHECK-LABEL: @checked_index(
// CHECK-SAME: %[[I:[^:]+]]:
func.func @checked_index(%i: i64) attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.checked_index %[[I]] below <8>
  %0 = graft.checked_index %i below <8>
  // CHECK-NEXT: graft.checked_index %[[I]] below <s0> wrap
  %1 = graft.checked_index %i below <s0> wrap
  return
}
