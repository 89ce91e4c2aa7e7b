// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// A reshape may regroup symbolic sizes.
// CHECK-LABEL: @reshape(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @reshape(%x: tensor<?x6xf32, #graft.sizes<s0>>)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.reshape %[[X]] : {{.*}} -> tensor<?x3xf32, #graft.sizes<2 * s0>>
  %0 = graft.reshape %x
      : tensor<?x6xf32, #graft.sizes<s0>> -> tensor<?x3xf32, #graft.sizes<2 * s0>>
  return
}

// A permutation lists its order.
// CHECK-LABEL: @permute(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @permute(%x: tensor<2x6xf32>) {
  // CHECK-NEXT: graft.permute %[[X]] [1, 0] : {{.*}} -> tensor<6x2xf32>
  %0 = graft.permute %x [1, 0] : tensor<2x6xf32> -> tensor<6x2xf32>
  return
}

// A broadcast may add dimensions.
// CHECK-LABEL: @broadcast(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @broadcast(%x: tensor<1x6xf32>) {
  // CHECK-NEXT: graft.broadcast %[[X]] : tensor<1x6xf32> -> tensor<2x3x6xf32>
  %0 = graft.broadcast %x : tensor<1x6xf32> -> tensor<2x3x6xf32>
  return
}

// A slice may start at a symbolic position and run backwards.
// CHECK-LABEL: @slice(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @slice(%x: tensor<?xf32, #graft.sizes<s0>>)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.slice %[[X]] dim 0 from <s0 - 1> by -1 : {{.*}} -> tensor<?xf32, #graft.sizes<s0>>
  %0 = graft.slice %x dim 0 from <s0 - 1> by -1
      : tensor<?xf32, #graft.sizes<s0>> -> tensor<?xf32, #graft.sizes<s0>>
  return
}

// A concatenation adds symbolic sizes.
// CHECK-LABEL: @concat(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @concat(%x: tensor<?xf32, #graft.sizes<s0>>, %y: tensor<3xf32>)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.concat %[[X]], %[[Y]] dim 0 : {{.*}} -> tensor<?xf32, #graft.sizes<s0 + 3>>
  %0 = graft.concat %x, %y dim 0
      : (tensor<?xf32, #graft.sizes<s0>>, tensor<3xf32>) -> tensor<?xf32, #graft.sizes<s0 + 3>>
  return
}

// Materializing keeps the type.
// CHECK-LABEL: @materialize(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @materialize(%x: tensor<2x6xf32>) {
  // CHECK-NEXT: graft.materialize %[[X]] : tensor<2x6xf32>
  %0 = graft.materialize %x : tensor<2x6xf32>
  return
}
