// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// A view takes its shape from the result's type.
// CHECK-LABEL: @view(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @view(%x: tensor<?x6xf32, #graft.sizes<s0>>)
    -> tensor<?x3xf32, #graft.sizes<2 * s0>>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: graft.reshape %[[X]] : {{.*}} -> tensor<?x3xf32, #graft.sizes<2 * s0>>
  %0 = graft.aten "aten.view.default"(self = %x, size = [-1, 3])
      : (tensor<?x6xf32, #graft.sizes<s0>>) -> tensor<?x3xf32, #graft.sizes<2 * s0>>
  return %0 : tensor<?x3xf32, #graft.sizes<2 * s0>>
}

// Negative dimensions count from the end.
// CHECK-LABEL: @transpose(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @transpose(%x: tensor<2x3x4xf32>) -> tensor<2x4x3xf32> {
  // CHECK-NEXT: graft.permute %[[X]] [0, 2, 1]
  %0 = graft.aten "aten.transpose.int"(self = %x, dim0 = -1, dim1 = -2)
      : (tensor<2x3x4xf32>) -> tensor<2x4x3xf32>
  return %0 : tensor<2x4x3xf32>
}

// A start before the beginning is clamped.
// CHECK-LABEL: @slice(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @slice(%x: tensor<8xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: graft.slice %[[X]] dim 0 from <0> by 2
  %0 = graft.aten "aten.slice.Tensor"(self = %x, dim = 0, start = -20, step = 2)
      : (tensor<8xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A negative index counts from a symbolic end.
// CHECK-LABEL: @select(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @select(%x: tensor<?x4xf32, #graft.sizes<s0>>)
    -> tensor<4xf32>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK-NEXT: %[[ROW:[a-z0-9_]+]] = graft.slice %[[X]] dim 0 from <s0 - 1> by 1
  // CHECK-NEXT: graft.reshape %[[ROW]] : tensor<1x4xf32> -> tensor<4xf32>
  %0 = graft.aten "aten.select.int"(self = %x, dim = 0, index = -1)
      : (tensor<?x4xf32, #graft.sizes<s0>>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// Each part of a split starts where the last ended.
// CHECK-LABEL: @split(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @split(%x: tensor<8xf32>) -> (tensor<3xf32>, tensor<5xf32>) {
  // CHECK-NEXT: %[[HEAD:[a-z0-9_]+]] = graft.slice %[[X]] dim 0 from <0>
  // CHECK-NEXT: %[[TAIL:[a-z0-9_]+]] = graft.slice %[[X]] dim 0 from <3>
  // CHECK-NEXT: return %[[HEAD]], %[[TAIL]]
  %0, %1 = graft.aten "aten.split_with_sizes.default"(self = %x, split_sizes = [3, 5])
      : (tensor<8xf32>) -> (tensor<3xf32>, tensor<5xf32>)
  return %0, %1 : tensor<3xf32>, tensor<5xf32>
}

// An empty vector joins tensors of any rank.
// CHECK-LABEL: @cat(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @cat(%x: tensor<2x4xf32>, %none: tensor<0xf32>) -> tensor<2x8xf32> {
  // CHECK-NEXT: graft.concat %[[X]], %[[X]] dim 1
  %0 = graft.aten "aten.cat.default"(tensors = [%x, %none, %x], dim = -1)
      : (tensor<2x4xf32>, tensor<0xf32>, tensor<2x4xf32>) -> tensor<2x8xf32>
  return %0 : tensor<2x8xf32>
}

// A flip is a slice that runs backwards.
// CHECK-LABEL: @flip(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @flip(%x: tensor<8xf32>) -> tensor<8xf32> {
  // CHECK-NEXT: graft.slice %[[X]] dim 0 from <7> by -1
  %0 = graft.aten "aten.flip.default"(self = %x, dims = [0])
      : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// Padding is a concatenation with constants.
// CHECK-LABEL: @pad(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @pad(%x: tensor<4xf32>) -> tensor<7xf32> {
  // CHECK: %[[BEFORE:[a-z0-9_]+]] = graft.full {{.*}} -> tensor<1xf32>
  // CHECK: %[[AFTER:[a-z0-9_]+]] = graft.full {{.*}} -> tensor<2xf32>
  // CHECK: graft.concat %[[BEFORE]], %[[X]], %[[AFTER]] dim 0
  %0 = graft.aten "aten.constant_pad_nd.default"(self = %x, pad = [1, 2], value = 0)
      : (tensor<4xf32>) -> tensor<7xf32>
  return %0 : tensor<7xf32>
}

// A copy is no op.
// CHECK-LABEL: @clone(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @clone(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: return %[[X]]
  %0 = graft.aten "aten.clone.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
