// RUN: graft-opt %s | graft-opt | FileCheck %s
// RUN: graft-opt %s --mlir-print-op-generic | graft-opt | FileCheck %s
// RUN: graft-opt %s --emit-bytecode | graft-opt | FileCheck %s

// A path keeps the kind of each step.
// CHECK-LABEL: @steps(
func.func @steps() attributes {test.path = #graft.path<"model.layers[0].cache['k'][-1]">} {
  // CHECK-SAME: #graft.path<"model.layers[0].cache['k'][-1]">
  return
}

// A name is quoted only if it is no identifier.
// CHECK-LABEL: @quoting(
func.func @quoting()
    attributes {test.path = #graft.path<"'model'.'plain'.'a b'.'0'.'x.y'.''">} {
  // CHECK-SAME: #graft.path<"model.plain.'a b'.'0'.'x.y'.''">
  return
}

// Quotes and backslashes are escaped in the path, and again by MLIR's string.
// CHECK-LABEL: @escapes(
func.func @escapes() attributes {test.path = #graft.path<"m['it\\'s']['a\\\\b']['\"']">} {
  // CHECK-SAME: #graft.path<"m['it\\'s']['a\\\\b']['\22']">
  return
}

// Text beyond ASCII keeps its bytes.
// CHECK-LABEL: @unicode(
func.func @unicode() attributes {test.path = #graft.path<"m.'größe'['層']">} {
  // CHECK-SAME: #graft.path<"m.'gr\C3\B6\C3\9Fe'['\E5\B1\A4']">
  return
}

// A key may hold the characters that delimit steps and attributes.
// CHECK-LABEL: @delimiters(
func.func @delimiters() attributes {test.path = #graft.path<"m['].>[']">} {
  // CHECK-SAME: #graft.path<"m['].>[']">
  return
}

// Each kind of origin holds a path, and tied tensors hold several.
// CHECK-LABEL: @origins(
func.func @origins(
    %a: tensor<4xf32> {graft.origin = #graft.parameter<"m.embed.weight" = "m.head.weight">},
    %b: tensor<4xf32> {graft.origin = #graft.buffer<"m.mean">},
    %c: tensor<4xf32> {graft.origin = #graft.buffer<"m.cache['a b']", non_persistent>},
    %d: tensor<4xf32> {graft.origin = #graft.constant<"m.scale">},
    %e: !graft.object {graft.origin = #graft.argument<"batch['x']">}) {
  // CHECK-SAME: #graft.parameter<"m.embed.weight" = "m.head.weight">
  // CHECK-SAME: #graft.buffer<"m.mean">
  // CHECK-SAME: #graft.buffer<"m.cache['a b']", non_persistent>
  // CHECK-SAME: #graft.constant<"m.scale">
  // CHECK-SAME: !graft.object {graft.origin = #graft.argument<"batch['x']">}
  return
}
