// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// Arguments mix values, attributes and nested lists.
// CHECK-LABEL: @arguments(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[N:[^:]+]]:{{[^%]*}}%[[O:[^:]+]]:
func.func @arguments(%x: tensor<8xf32>, %n: i64, %o: !graft.object) {
  // CHECK: graft.aten "lib.op.default"(self = %[[X]], size = [%[[N]], 4, [%[[O]]], []]) : (tensor<8xf32>, i64, !graft.object) -> tensor<2x4xf32>
  %0 = graft.aten "lib.op.default"(self = %x, size = [%n, 4, [%o], []])
      : (tensor<8xf32>, i64, !graft.object) -> tensor<2x4xf32>
  return
}

// Each kind of Python constant keeps its type.
// CHECK-LABEL: @constants(
func.func @constants() {
  // CHECK: (none = unit, flag = true, real = 5.000000e-01 : f64, dtype = bf16, "a b" = "text",
  // CHECK-SAME: device = #graft.literal<"device", "target">)
  graft.aten "lib.op.default"(none = unit, flag = true, real = 0.5, dtype = bf16, "a b" = "text",
                              device = #graft.literal<"device", "target">) : () -> ()
  return
}

// An effect and a claim are kept.
// CHECK-LABEL: @ordered(
func.func @ordered() {
  // CHECK: graft.aten ordered "aten.rand.default"() {graft.claim = "mine"} : () -> (tensor<4xf32>, !graft.object)
  %0, %1 = graft.aten ordered "aten.rand.default"() {graft.claim = "mine"}
      : () -> (tensor<4xf32>, !graft.object)
  return
}

// Sizes and objects are values.
// CHECK-LABEL: @python_values(
func.func @python_values()
    -> (i64, !graft.object)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK: %[[N:[a-z0-9_]+]] = graft.size <2 * s0>
  %n = graft.size <2 * s0>
  // CHECK: %[[NONE:[a-z0-9_]+]] = graft.object unit
  %none = graft.object unit
  // CHECK: return %[[N]], %[[NONE]] : i64, !graft.object
  return %n, %none : i64, !graft.object
}

// A region uses outside values directly.
// CHECK-LABEL: @region(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @region(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: graft.delegate "mine" -> tensor<4xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.unary exp %[[X]]
  // CHECK-NEXT: graft.yield %[[Y]] : tensor<4xf32>
  %0 = graft.delegate "mine" -> tensor<4xf32> {
    %1 = graft.unary exp %x : tensor<4xf32>
    graft.yield %1 : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

func.func private @kernel(tensor<4xf32>) -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>}

// A launch may have a target.
// CHECK-LABEL: @launches(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @launches(%x: tensor<4xf32>) {
  // CHECK: %[[Y:[a-z0-9_]+]] = graft.launch @kernel(%[[X]]) : (tensor<4xf32>) -> tensor<4xf32>
  %0 = graft.launch @kernel(%x) : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK: graft.launch @kernel(%[[Y]]) into %[[X]] : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.launch @kernel(%0) into %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}
