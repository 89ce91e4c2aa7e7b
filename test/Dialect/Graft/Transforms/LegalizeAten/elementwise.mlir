// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// Promotion and broadcasting become ops.
// CHECK-LABEL: @add(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @add(%x: tensor<2x4xf32>, %y: tensor<4xi64>) -> tensor<2x4xf32> {
  // CHECK: %[[CAST:[a-z0-9_]+]] = graft.cast %[[Y]] : tensor<4xi64> -> tensor<4xf32>
  // CHECK: %[[WIDE:[a-z0-9_]+]] = graft.broadcast %[[CAST]] : tensor<4xf32> -> tensor<2x4xf32>
  // CHECK: graft.binary add %[[X]], %[[WIDE]]
  %0 = graft.aten "aten.add.Tensor"(self = %x, other = %y, alpha = 1)
      : (tensor<2x4xf32>, tensor<4xi64>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// Alpha scales the second operand.
// CHECK-LABEL: @alpha(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @alpha(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: %[[ALPHA:[a-z0-9_]+]] = graft.full 2.000000e+00
  // CHECK: %[[SCALED:[a-z0-9_]+]] = graft.binary mul %[[Y]], %[[ALPHA]]
  // CHECK: graft.binary sub %[[X]], %[[SCALED]]
  %0 = graft.aten "aten.sub.Tensor"(self = %x, other = %y, alpha = 2)
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A Python number keeps f32 precision beside a half tensor, and the result rounds once.
// CHECK-LABEL: @half_times_number(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @half_times_number(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  // CHECK-DAG: %[[WIDE:[a-z0-9_]+]] = graft.cast %[[X]] : tensor<4xbf16> -> tensor<4xf32>
  // CHECK-DAG: %[[TENTH:[a-z0-9_]+]] = graft.full 1.000000e-01 : f32 -> tensor<4xf32>
  // CHECK: %[[PRODUCT:[a-z0-9_]+]] = graft.binary mul %[[WIDE]], %[[TENTH]]
  // CHECK: graft.cast %[[PRODUCT]] : tensor<4xf32> -> tensor<4xbf16>
  %0 = graft.aten "aten.mul.Tensor"(self = %x, other = 0.1)
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// Integers compared with a real number are compared as floats.
// CHECK-LABEL: @compare(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @compare(%x: tensor<4xi64>) -> tensor<4xi1> {
  // CHECK: %[[REAL:[a-z0-9_]+]] = graft.cast %[[X]] : tensor<4xi64> -> tensor<4xf32>
  // CHECK: graft.compare lt %[[REAL]],
  %0 = graft.aten "aten.lt.Scalar"(self = %x, other = 0.5) : (tensor<4xi64>) -> tensor<4xi1>
  return %0 : tensor<4xi1>
}

// The approximation picks the kind of GELU.
// CHECK-LABEL: @gelu(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @gelu(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: %[[EXACT:[a-z0-9_]+]] = graft.unary gelu %[[X]]
  // CHECK: graft.unary gelu_tanh %[[EXACT]]
  %0 = graft.aten "aten.gelu.default"(self = %x, approximate = "none")
      : (tensor<4xf32>) -> tensor<4xf32>
  %1 = graft.aten "aten.gelu.default"(self = %0, approximate = "tanh")
      : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A square is a product, as in PyTorch.
// CHECK-LABEL: @square(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: graft.binary mul %[[X]], %[[X]]
  %0 = graft.aten "aten.pow.Tensor_Scalar"(self = %x, exponent = 2)
      : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A bound of None does not clamp.
// CHECK-LABEL: @clamp(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @clamp(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: %[[SIX:[a-z0-9_]+]] = graft.full 6.000000e+00
  // CHECK-NEXT: graft.binary min %[[X]], %[[SIX]]
  %0 = graft.aten "aten.clamp.default"(self = %x, min = unit, max = 6)
      : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// Integers are already whole.
// CHECK-LABEL: @floor_of_integers(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @floor_of_integers(%x: tensor<4xi32>) -> tensor<4xi32> {
  // CHECK-NEXT: return %[[X]]
  %0 = graft.aten "aten.floor.default"(self = %x) : (tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// A condition is broadcast.
// CHECK-LABEL: @where(
// CHECK-SAME: %[[C:[^:]+]]:{{[^%]*}}%[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @where(%c: tensor<4xi1>, %x: tensor<2x4xf32>, %y: tensor<2x4xf32>)
    -> tensor<2x4xf32> {
  // CHECK: %[[WIDE:[a-z0-9_]+]] = graft.broadcast %[[C]]
  // CHECK: graft.select %[[WIDE]], %[[X]], %[[Y]]
  %0 = graft.aten "aten.where.self"(condition = %c, self = %x, other = %y)
      : (tensor<4xi1>, tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// A typed op keeps the operator's module and line.
// CHECK-LABEL: @location(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @location(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: graft.unary exp %[[X]] {{.*}} loc(#[[AT:loc[0-9]*]])
  %0 = graft.aten "aten.exp.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
      loc(fused<#graft.module<"model.act", "Exp">>["m.py":9:4])
  return %0 : tensor<4xf32>
}
// CHECK: #[[LINE:loc[0-9]*]] = loc("m.py":9:4)
// CHECK: #[[AT]] = loc(fused<#module>[#[[LINE]]])
