// RUN: graft-opt %s --graft-import-linalg --mlir-print-debuginfo=false --mlir-print-local-scope | FileCheck %s

#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!x = tensor<4x6xf32>

// The sizes that a product needs equal become one symbol.
// CHECK-LABEL: @matmul
// CHECK-SAME: %arg0: tensor<?x?xf32, #graft.sizes<s0, s1>>, %arg1: tensor<?x8xf32, #graft.sizes<s1>>
// CHECK-NEXT: %[[PRODUCT:.*]] = graft.matmul %arg0, %arg1
// CHECK-NEXT: return %[[PRODUCT]] : tensor<?x8xf32, #graft.sizes<s0>>
func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : tensor<?x?xf32>
  %e = tensor.empty(%rows) : tensor<?x8xf32>
  %f = linalg.fill ins(%zero : f32) outs(%e : tensor<?x8xf32>) -> tensor<?x8xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x8xf32>) outs(%f : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}

// The running value may come second, and a start that is not neutral is combined afterwards.
// CHECK-LABEL: @reduction
// CHECK: %[[START:.*]] = graft.full 1.0
// CHECK: %[[SUM:.*]] = graft.reduce add %arg0 [1]
// CHECK: graft.binary add %[[SUM]], %[[START]]
func.func @reduction(%x: !x) -> tensor<4xf32> {
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %0 = linalg.generic {indexing_maps = [#same, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%ones : tensor<4xf32>) {
  ^bb0(%a: f32, %sum: f32):
    %1 = arith.addf %a, %sum : f32
    linalg.yield %1 : f32
  } -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// Windows are found by their maps.
// CHECK-LABEL: @windows
// CHECK: %[[CONV:.*]] = graft.convolution %arg0, %arg1 {{.*}} stride = array<i64: 2>
// CHECK: graft.pool add %[[CONV]] {{.*}} window = array<i64: 1, 1, 2>
func.func @windows(%x: tensor<1x2x9xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x4x4xf32>
  %0 = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>}
      ins(%x, %w : tensor<1x2x9xf32>, tensor<4x2x3xf32>) outs(%zeros : tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  %window = tensor.empty() : tensor<2xf32>
  %start = arith.constant dense<0.0> : tensor<1x4x3xf32>
  %1 = linalg.pooling_ncw_sum ins(%0, %window : tensor<1x4x4xf32>, tensor<2xf32>)
      outs(%start : tensor<1x4x3xf32>) -> tensor<1x4x3xf32>
  return %1 : tensor<1x4x3xf32>
}

// Nothing is computed for a result that nothing uses, here the position of a maximum.
// CHECK-LABEL: @unused
// CHECK-NEXT: %[[PEAK:.*]] = graft.reduce max %arg0 [1]
// CHECK-NEXT: return %[[PEAK]]
func.func @unused(%x: !x) -> tensor<4xf32> {
  %least = arith.constant dense<0xFF800000> : tensor<4xf32>
  %first = arith.constant dense<0> : tensor<4xi64>
  %0:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%least, %first : tensor<4xf32>, tensor<4xi64>) {
  ^bb0(%a: f32, %peak: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %1 = arith.maximumf %a, %peak : f32
    %rises = arith.cmpf ogt, %a, %peak : f32
    %2 = arith.select %rises, %here, %at : i64
    linalg.yield %1, %2 : f32, i64
  } -> (tensor<4xf32>, tensor<4xi64>)
  return %0#0 : tensor<4xf32>
}

// CHECK-LABEL: @position
// CHECK: %[[FIRST:.*]] = graft.reduce min
// CHECK: %[[MARK:.*]] = graft.reduce add
// CHECK: %[[BEATS:.*]] = graft.compare gt %{{.*}}, %arg1
// CHECK: graft.select %[[BEATS]], %[[MARK]], %arg2
func.func @position(%x: tensor<4x6xi32>, %least: tensor<4xi32>, %first: tensor<4xi64>) -> tensor<4xi64> {
  %0:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x6xi32>) outs(%least, %first : tensor<4xi32>, tensor<4xi64>) {
  ^bb0(%a: i32, %peak: i32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %1 = arith.maxsi %a, %peak : i32
    %rises = arith.cmpi sgt, %a, %peak : i32
    %2 = arith.select %rises, %here, %at : i64
    linalg.yield %1, %2 : i32, i64
  } -> (tensor<4xi32>, tensor<4xi64>)
  return %0#1 : tensor<4xi64>
}

// CHECK-LABEL: @affine
// CHECK: graft.full {{.*}} -> tensor<?xf32, #graft.sizes<5 * s0>>
func.func @affine(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?xf32>
  %count = affine.apply affine_map<()[s0] -> (s0 * 5)>()[%rows]
  %0 = tensor.empty(%count) : tensor<?xf32>
  %1 = linalg.fill ins(%one : f32) outs(%0 : tensor<?xf32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// An assertion that two sizes are equal names them alike, and any other becomes a check.
// CHECK-LABEL: @assertions
// CHECK-SAME: %arg0: tensor<?xi1, #graft.sizes<s0>>, %arg1: tensor<?xi1, #graft.sizes<s0>>
// CHECK: %[[FIRST:.*]] = graft.gather %arg0
// CHECK-NEXT: graft.check %[[FIRST]] "is false"
func.func @assertions(%x: tensor<?xi1>, %y: tensor<?xi1>) {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?xi1>
  %n = tensor.dim %y, %c0 : tensor<?xi1>
  %equal = arith.cmpi eq, %m, %n : index
  cf.assert %equal, "sizes differ"
  %first = tensor.extract %x[%c0] : tensor<?xi1>
  cf.assert %first, "is false"
  return
}

// A literal becomes a constant input, once, and exported paths become origins.
// CHECK-LABEL: @literal
// CHECK-SAME: %arg0: tensor<2xi16> {graft.origin = #graft.buffer<"net.total">}
// CHECK-SAME: %arg1: tensor<2xi16> {graft.origin = #graft.constant<"linalg.literals[0]">, graft.value = dense<[1, 0, 2, 0]>
// CHECK-SAME: {graft.writes = #graft.path<"net.total">}
// CHECK-NEXT: graft.binary add %arg1, %arg1
!t = tensor<2xi16>
func.func @literal(%total: !t {source.kind = "buffer", source.paths = ["net.total"]})
    -> (!t {source.writes = "net.total"}) {
  %a = arith.constant dense<[1, 2]> : !t
  %b = arith.constant dense<[1, 2]> : !t
  %0 = graft.binary add %a, %b : !t
  return %0 : !t
}

// The arms of a branch give sizes that must agree.
// CHECK-LABEL: @branch
// CHECK-SAME: %arg1: tensor<?xf32, #graft.sizes<s0>>, %arg2: tensor<?xf32, #graft.sizes<s0>>
// CHECK-NEXT: graft.if %arg0 -> tensor<?xf32, #graft.sizes<s0>>
// CHECK-NEXT: graft.yield %arg1
func.func @branch(%c: tensor<i1>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %truth = tensor.extract %c[] : tensor<i1>
  %0 = scf.if %truth -> tensor<?xf32> {
    scf.yield %x : tensor<?xf32>
  } else {
    scf.yield %y : tensor<?xf32>
  }
  return %0 : tensor<?xf32>
}

// An integer argument is a size.
// CHECK-LABEL: @integer
// CHECK-SAME: %arg0: i64 {graft.value = #graft.size<s0>}
// CHECK-DAG: graft.full #graft.size<s0> -> tensor<4xi64>
// CHECK-DAG: graft.size <2 * s0>
func.func @integer(%n: i64) -> (tensor<4xi64>, i64) {
  %0 = tensor.splat %n : tensor<4xi64>
  %1 = arith.addi %n, %n : i64
  return %0, %1 : tensor<4xi64>, i64
}
