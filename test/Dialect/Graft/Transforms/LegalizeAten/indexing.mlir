// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// An embedding gathers rows, and does not wrap negative indices.
// CHECK-LABEL: @embedding(
// CHECK-SAME: %[[TABLE:[^:]+]]:{{[^%]*}}%[[IDS:[^:]+]]:
func.func @embedding(%table: tensor<9x4xf32>, %ids: tensor<2xi64>) -> tensor<2x4xf32> {
  // CHECK: %[[COLUMN:[a-z0-9_]+]] = graft.reshape %[[IDS]]
  // CHECK: %[[ROWS:[a-z0-9_]+]] = graft.broadcast %[[COLUMN]]
  // CHECK: %[[COLUMNS:[a-z0-9_]+]] = graft.iota 1 -> tensor<2x4xi64>
  // CHECK: graft.gather %[[TABLE]][%[[ROWS]], %[[COLUMNS]]] :
  %0 = graft.aten "aten.embedding.default"(weight = %table, indices = %ids)
      : (tensor<9x4xf32>, tensor<2xi64>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// Advanced indexing wraps, and None keeps a dimension.
// CHECK-LABEL: @index(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:
func.func @index(%x: tensor<3x9xf32>, %i: tensor<2xi64>) -> tensor<3x2xf32> {
  // CHECK: %[[ROWS:[a-z0-9_]+]] = graft.iota 0 -> tensor<3x2xi64>
  // CHECK: %[[COLUMNS:[a-z0-9_]+]] = graft.broadcast %[[I]]
  // CHECK: graft.gather %[[X]][%[[ROWS]], %[[COLUMNS]]] wrap
  %0 = graft.aten "aten.index.Tensor"(self = %x, indices = [unit, %i])
      : (tensor<3x9xf32>, tensor<2xi64>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// Indices of 32 bits are widened.
// CHECK-LABEL: @narrow_indices(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:
func.func @narrow_indices(%x: tensor<9xf32>, %i: tensor<2xi32>) -> tensor<2xf32> {
  // CHECK: %[[WIDE:[a-z0-9_]+]] = graft.cast %[[I]] : tensor<2xi32> -> tensor<2xi64>
  // CHECK: graft.gather %[[X]][%[[WIDE]]]
  %0 = graft.aten "aten.gather.default"(self = %x, dim = 0, index = %i)
      : (tensor<9xf32>, tensor<2xi32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// An assigned value is broadcast to the positions.
// CHECK-LABEL: @index_put(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[I:[^:]+]]:{{[^%]*}}%[[V:[^:]+]]:
func.func @index_put(%x: tensor<9xf32>, %i: tensor<2xi64>, %v: tensor<f32>) -> tensor<9xf32> {
  // CHECK: %[[UPDATES:[a-z0-9_]+]] = graft.broadcast %[[V]]
  // CHECK: graft.scatter %[[UPDATES]] into %[[X]][%[[I]]] wrap
  %0 = graft.aten "aten.index_put.default"(self = %x, indices = [%i], values = %v)
      : (tensor<9xf32>, tensor<2xi64>, tensor<f32>) -> tensor<9xf32>
  return %0 : tensor<9xf32>
}

// Assigning to a whole slice replaces the tensor.
// CHECK-LABEL: @whole_slice(
// CHECK-SAME: %{{[^:]+}}:{{[^%]*}}%[[Y:[^:]+]]:
func.func @whole_slice(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.aten "aten.slice_scatter.default"(self = %x, src = %y, dim = 0)
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// Offsets in even steps make the bags a dimension to reduce.
// CHECK-LABEL: @even_bags(
func.func @even_bags(%table: tensor<9x4xf32>, %ids: tensor<6xi64>) -> tensor<2x4xf32> {
  // CHECK: %[[ROWS:[a-z0-9_]+]] = graft.gather
  // CHECK: %[[BAGS:[a-z0-9_]+]] = graft.reshape %[[ROWS]] : {{.*}} -> tensor<2x3x4xf32>
  // CHECK: %[[SUMS:[a-z0-9_]+]] = graft.reduce add %[[BAGS]] [1]
  // CHECK: return %[[SUMS]]
  %offsets = graft.aten "aten.arange.start_step"(start = 0, end = 6, step = 3) : () -> tensor<2xi64>
  %0 = graft.aten "aten._embedding_bag.default"(weight = %table, indices = %ids, offsets = %offsets)
      : (tensor<9x4xf32>, tensor<6xi64>, tensor<2xi64>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}
