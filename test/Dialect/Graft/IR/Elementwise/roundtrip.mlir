// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// A fill is a number or a size.
// CHECK-LABEL: @full(
func.func @full() attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.full true -> tensor<4xi1>
  %0 = graft.full true -> tensor<4xi1>
  // CHECK-NEXT: graft.full 5.000000e-01 : bf16 -> tensor<bf16>
  %1 = graft.full 5.000000e-01 : bf16 -> tensor<bf16>
  // CHECK-NEXT: graft.full #graft.size<s0> -> tensor<4xf32>
  %2 = graft.full #graft.size<s0> -> tensor<4xf32>
  return
}

// An iota names its dimension.
// CHECK-LABEL: @iota(
func.func @iota() {
  // CHECK-NEXT: graft.iota 1 -> tensor<2x4xi64>
  %0 = graft.iota 1 -> tensor<2x4xi64>
  return
}

// Every function of one element has a keyword.
// CHECK-LABEL: @unary(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:
func.func @unary(%x: tensor<4xf32>, %i: tensor<4xi8>) {
  // CHECK-NEXT: graft.unary abs %[[X]]
  %0 = graft.unary abs %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary ceil %[[X]]
  %1 = graft.unary ceil %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary cos %[[X]]
  %2 = graft.unary cos %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary erf %[[X]]
  %3 = graft.unary erf %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary exp %[[X]]
  %4 = graft.unary exp %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary floor %[[X]]
  %5 = graft.unary floor %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary gelu %[[X]]
  %6 = graft.unary gelu %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary gelu_tanh %[[X]]
  %7 = graft.unary gelu_tanh %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary log %[[X]]
  %8 = graft.unary log %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary neg %[[X]]
  %9 = graft.unary neg %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary rsqrt %[[X]]
  %10 = graft.unary rsqrt %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary sigmoid %[[X]]
  %11 = graft.unary sigmoid %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary sin %[[X]]
  %12 = graft.unary sin %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary sqrt %[[X]]
  %13 = graft.unary sqrt %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary tanh %[[X]]
  %14 = graft.unary tanh %x : tensor<4xf32>
  // CHECK-NEXT: graft.unary not %[[I]]
  %15 = graft.unary not %i : tensor<4xi8>
  return
}

// Every function of two elements has a keyword.
// CHECK-LABEL: @binary(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:
func.func @binary(%x: tensor<4xf32>, %y: tensor<4xf32>, %i: tensor<4xi8>) {
  // CHECK-NEXT: graft.binary add %[[X]], %[[Y]]
  %0 = graft.binary add %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary div %[[X]], %[[Y]]
  %1 = graft.binary div %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary max %[[X]], %[[Y]]
  %2 = graft.binary max %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary min %[[X]], %[[Y]]
  %3 = graft.binary min %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary mul %[[X]], %[[Y]]
  %4 = graft.binary mul %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary pow %[[X]], %[[Y]]
  %5 = graft.binary pow %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary sub %[[X]], %[[Y]]
  %6 = graft.binary sub %x, %y : tensor<4xf32>
  // CHECK-NEXT: graft.binary and %[[I]], %[[I]]
  %7 = graft.binary and %i, %i : tensor<4xi8>
  // CHECK-NEXT: graft.binary or %[[I]], %[[I]]
  %8 = graft.binary or %i, %i : tensor<4xi8>
  // CHECK-NEXT: graft.binary xor %[[I]], %[[I]]
  %9 = graft.binary xor %i, %i : tensor<4xi8>
  return
}

// Every comparison has a keyword.
// CHECK-LABEL: @compare(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @compare(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  // CHECK-NEXT: graft.compare eq %[[X]], %[[Y]] : {{.*}} -> tensor<4xi1>
  %0 = graft.compare eq %x, %y : tensor<4xf32> -> tensor<4xi1>
  // CHECK-NEXT: graft.compare ne %[[X]], %[[Y]] : {{.*}} -> tensor<4xi1>
  %1 = graft.compare ne %x, %y : tensor<4xf32> -> tensor<4xi1>
  // CHECK-NEXT: graft.compare lt %[[X]], %[[Y]] : {{.*}} -> tensor<4xi1>
  %2 = graft.compare lt %x, %y : tensor<4xf32> -> tensor<4xi1>
  // CHECK-NEXT: graft.compare le %[[X]], %[[Y]] : {{.*}} -> tensor<4xi1>
  %3 = graft.compare le %x, %y : tensor<4xf32> -> tensor<4xi1>
  // CHECK-NEXT: graft.compare gt %[[X]], %[[Y]] : {{.*}} -> tensor<4xi1>
  %4 = graft.compare gt %x, %y : tensor<4xf32> -> tensor<4xi1>
  // CHECK-NEXT: graft.compare ge %[[X]], %[[Y]] : {{.*}} -> tensor<4xi1>
  %5 = graft.compare ge %x, %y : tensor<4xf32> -> tensor<4xi1>
  return
}

// A selection keeps the order of its operands.
// CHECK-LABEL: @select(
// CHECK-SAME: %[[C:[^:]+]]:{{[^%]*}}%[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @select(%c: tensor<4xi1>, %x: tensor<4xf32>, %y: tensor<4xf32>) {
  // CHECK-NEXT: graft.select %[[C]], %[[X]], %[[Y]] : tensor<4xi1>, tensor<4xf32>
  %0 = graft.select %c, %x, %y : tensor<4xi1>, tensor<4xf32>
  return
}

// A cast names both types.
// CHECK-LABEL: @cast(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @cast(%x: tensor<4xi64>) {
  // CHECK-NEXT: graft.cast %[[X]] : tensor<4xi64> -> tensor<4xf16>
  %0 = graft.cast %x : tensor<4xi64> -> tensor<4xf16>
  return
}
