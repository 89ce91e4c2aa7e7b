// RUN: graft-opt %s --convert-graft-to-linalg --mlir-print-local-scope | FileCheck %s

// An elementwise op is a parallel generic, whose sizes come from the symbols.
// CHECK-LABEL: @add(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @add(%x: tensor<?xf32, #graft.sizes<s0>>, %y: tensor<?xf32, #graft.sizes<s0>>)
    -> tensor<?xf32, #graft.sizes<s0>>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK: %[[SIZE:[a-z0-9_]+]] = graft.size <s0>
  // CHECK: %[[COUNT:[a-z0-9_]+]] = arith.index_cast %[[SIZE]]
  // CHECK: %[[EMPTY:[a-z0-9_]+]] = tensor.empty(%[[COUNT]])
  // CHECK: linalg.generic {{.*}}["parallel"]} ins(%[[X]], %[[Y]] : {{.*}}) outs(%[[EMPTY]]
  // CHECK: arith.addf
  %0 = graft.binary add %x, %y : tensor<?xf32, #graft.sizes<s0>>
  return %0 : tensor<?xf32, #graft.sizes<s0>>
}

// Half types compute in f32.
// CHECK-LABEL: @half(
func.func @half(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  // CHECK: %[[WIDE:[a-z0-9_]+]] = arith.extf {{.*}} : bf16 to f32
  // CHECK: %[[POWER:[a-z0-9_]+]] = math.exp %[[WIDE]]
  // CHECK: arith.truncf %[[POWER]] : f32 to bf16
  %0 = graft.unary exp %x : tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// Only "not equal" holds for NaN.
// CHECK-LABEL: @compare(
func.func @compare(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<4xi1>, tensor<4xi1>) {
  // CHECK: arith.cmpf une
  // CHECK: arith.cmpf olt
  %0 = graft.compare ne %x, %y : tensor<4xf32> -> tensor<4xi1>
  %1 = graft.compare lt %x, %y : tensor<4xf32> -> tensor<4xi1>
  return %0, %1 : tensor<4xi1>, tensor<4xi1>
}

// True converts to one, not to minus one.
// CHECK-LABEL: @cast_of_truth(
func.func @cast_of_truth(%x: tensor<4xi1>) -> tensor<4xi64> {
  // CHECK: arith.extui {{.*}} : i1 to i64
  %0 = graft.cast %x : tensor<4xi1> -> tensor<4xi64>
  return %0 : tensor<4xi64>
}

// An iota reads its loop's index.
// CHECK-LABEL: @iota(
func.func @iota() -> tensor<2x4xi64> {
  // CHECK: linalg.index 1
  %0 = graft.iota 1 -> tensor<2x4xi64>
  return %0 : tensor<2x4xi64>
}

// A gather checks each index before it reads.
// CHECK-LABEL: @gather(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @gather(%x: tensor<9xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
  // CHECK: %[[SAFE:[a-z0-9_]+]] = graft.checked_index {{.*}} below <9> wrap
  // CHECK: tensor.extract %[[X]][%[[SAFE]]]
  %0 = graft.gather %x[%i] wrap : (tensor<9xf32>, tensor<2xi64>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// Reduced dimensions become one, and a maximum starts from minus infinity and keeps NaN.
// CHECK-LABEL: @rows(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @rows(%x: tensor<2x3x4xf32>) -> tensor<2xf32> {
  // CHECK: %[[FLAT:[a-z0-9_]+]] = graft.reshape %[[X]] : {{.*}} -> tensor<2x12xf32>
  // CHECK: arith.constant 0xFF800000
  // CHECK: ["parallel", "reduction"]} ins(%[[FLAT]] :
  // CHECK: arith.maximumf
  %0 = graft.reduce max %x [1, 2] : tensor<2x3x4xf32> -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// A column reduction reads its input as it is stored.
// CHECK-LABEL: @columns(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @columns(%x: tensor<3x4xf32>) -> tensor<4xf32> {
  // CHECK: [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0)>]
  // CHECK-SAME: ins(%[[X]] :
  %0 = graft.reduce add %x [0] : tensor<3x4xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A product is a contraction.
// CHECK-LABEL: @matmul(
// CHECK-SAME: %[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @matmul(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
  // CHECK: linalg.fill
  // CHECK: -> (d0, d2)>, {{.*}} -> (d2, d1)>, {{.*}} -> (d0, d1)>]
  // CHECK-SAME: ["parallel", "parallel", "reduction"]} ins(%[[A]], %[[B]] :
  // CHECK: %[[TERM:[a-z0-9_]+]] = arith.mulf
  // CHECK: arith.addf {{.*}}, %[[TERM]]
  %0 = graft.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// Views, scatters and attention stay.
// CHECK-LABEL: @kept(
func.func @kept(%x: tensor<4x4xf32>, %i: tensor<4x4xi64>) -> tensor<4x4xf32> {
  // CHECK-NEXT: graft.permute
  // CHECK-NEXT: graft.scatter
  // CHECK-NEXT: graft.attention
  %0 = graft.permute %x [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = graft.scatter %0 into %x[%i, %i]
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xi64>, tensor<4x4xi64>) -> tensor<4x4xf32>
  %2 = graft.attention %1, %1, %1 {scale = 0.5}
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %2 : tensor<4x4xf32>
}
