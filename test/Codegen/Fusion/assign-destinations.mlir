// RUN: graft-opt %s --split-input-file --graft-legalize-aten --convert-graft-to-linalg --graft-fuse \
// RUN:   --graft-assign-destinations | FileCheck %s

// An elementwise write happens in place.
// CHECK-LABEL: @in_place(
// CHECK-SAME: %[[B:[^:]+]]:
func.func @in_place(%b: tensor<8xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<8xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK-NEXT: %[[NEW:[a-z0-9_]+]] = graft.launch @[[KERNEL:.+]](%[[B]]) into %[[B]]
  // CHECK-NEXT: return %[[NEW]]
  %0 = graft.unary exp %b : tensor<8xf32>
  return %0 : tensor<8xf32>
}
// CHECK: func.func private @[[KERNEL]]({{.*}}graft.in_place

// -----

// A write waits for a later reader of the old value.
// CHECK-LABEL: @later_reader(
// CHECK-SAME: %[[B:[^:]+]]:
func.func @later_reader(%b: tensor<8xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<8xf32> {graft.writes = #graft.path<"m.b">}, tensor<8xf32>) {
  // CHECK-NEXT: %[[NEW:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[B]]) :
  // CHECK-NEXT: %[[READ:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[B]], %[[NEW]]) :
  // CHECK-NEXT: %[[WRITTEN:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[NEW]]) into %[[B]]
  // CHECK-NEXT: return %[[WRITTEN]], %[[READ]]
  %0 = graft.unary exp %b : tensor<8xf32>
  %1 = graft.binary add %b, %0 : tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}

// -----

// A kernel that reads other positions would overwrite what it has yet to read.
// CHECK-LABEL: @transposed(
// CHECK-SAME: %[[B:[^:]+]]:
func.func @transposed(%b: tensor<8x8xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<8x8xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK-NEXT: %[[NEW:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[B]]) :
  // CHECK-NEXT: graft.launch @{{.*}}(%[[NEW]]) into %[[B]]
  %0 = graft.permute %b [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// -----

// A swap saves one old value before it writes either.
// CHECK-LABEL: @swap(
// CHECK-SAME: %[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @swap(
    %a: tensor<8xf32> {graft.origin = #graft.buffer<"m.a">},
    %b: tensor<8xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<8xf32> {graft.writes = #graft.path<"m.a">},
        tensor<8xf32> {graft.writes = #graft.path<"m.b">}) {
  // CHECK: %[[OLD_B:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[B]]) :
  // CHECK-NEXT: graft.launch @{{.*}}(%[[A]]) into %[[B]]
  // CHECK-NEXT: graft.launch @{{.*}}(%[[OLD_B]]) into %[[A]]
  return %b, %a : tensor<8xf32>, tensor<8xf32>
}

// -----

// Updating one slot of a cache copies nothing, and later ops read the cache itself.
// CHECK-LABEL: @kv_cache(
// CHECK-SAME: %[[CACHE:[^:]+]]:
func.func @kv_cache(
    %cache: tensor<4x128x16xf32> {graft.origin = #graft.buffer<"m.keys">},
    %slot: tensor<1xi64>,
    %key: tensor<4x1x16xf32>)
    -> (tensor<4x128x16xf32> {graft.writes = #graft.path<"m.keys">}, tensor<4x128xf32>) {
  // CHECK-NEXT: %[[NEW:[a-z0-9_]+]] = graft.launch @scatter{{.*}}(%[[CACHE]], {{.*}}) into %[[CACHE]]
  // CHECK-NEXT: %[[SUMS:[a-z0-9_]+]] = graft.launch @row{{.*}}(%[[NEW]]) :
  // CHECK-NEXT: return %[[NEW]], %[[SUMS]]
  %0 = graft.aten "aten.index_put.default"(self = %cache, indices = [unit, %slot], values = %key)
      : (tensor<4x128x16xf32>, tensor<1xi64>, tensor<4x1x16xf32>) -> tensor<4x128x16xf32>
  %1 = graft.reduce add %0 [2] : tensor<4x128x16xf32> -> tensor<4x128xf32>
  return %0, %1 : tensor<4x128x16xf32>, tensor<4x128xf32>
}

// -----

// A scatter into an input that is not written works on a copy.
// CHECK-LABEL: @unwritten_target(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @unwritten_target(%x: tensor<8xf32>, %i: tensor<2xi64>, %u: tensor<2xf32>)
    -> tensor<8xf32> {
  // CHECK-NEXT: %[[COPY:[a-z0-9_]+]] = graft.launch @loop{{.*}}(%[[X]]) :
  // CHECK-NEXT: graft.launch @scatter{{.*}}(%[[COPY]], {{.*}}) into %[[COPY]]
  %0 = graft.scatter %u into %x[%i]
      : (tensor<2xf32>, tensor<8xf32>, tensor<2xi64>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// Every result has memory of its own.
// CHECK-LABEL: @own_memory(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @own_memory(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[X]])
  // CHECK-NEXT: %[[X_COPY:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[X]])
  // CHECK-NEXT: %[[Y_COPY:[a-z0-9_]+]] = graft.launch @{{.*}}(%[[Y]])
  // CHECK-NEXT: return %[[X_COPY]], %[[Y]], %[[Y_COPY]]
  %0 = graft.unary exp %x : tensor<8xf32>
  return %x, %0, %0 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
}

// -----

// A kernel learns the strides of the memory that it reads and writes.
// CHECK-LABEL: @strides(
func.func @strides(%x: tensor<2x4xf32> {graft.strides = #graft.sizes<8, 1>})
    -> (tensor<2x4xf32> {graft.strides = #graft.sizes<1, 2>}) {
  %0 = graft.unary exp %x : tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}
// CHECK: func.func private
// CHECK-SAME: {graft.strides = #graft.sizes<8, 1>}
// CHECK-SAME: -> (tensor<2x4xf32> {graft.strides = #graft.sizes<1, 2>})
