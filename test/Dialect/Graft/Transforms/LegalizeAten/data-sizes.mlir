// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

!picked = tensor<?xf32, #graft.sizes<s0>>

// Typed ops count the elements, and the host reads only that number.
// CHECK-LABEL: @masked_read(
// CHECK: graft.read_size %{{.*}} as <s0>
// CHECK-NOT: graft.read_size
// CHECK: return
func.func @masked_read(%x: tensor<4xf32>, %mask: tensor<4xi1>) -> !picked
    attributes {graft.symbols = [#graft.symbol<max = 4>]} {
  %0 = graft.aten "aten.index.Tensor"(self = %x, indices = [%mask])
      : (tensor<4xf32>, tensor<4xi1>) -> !picked
  return %0 : !picked
}

// A masked write of one value is a select, and needs no size.
// CHECK-LABEL: @masked_write(
// CHECK-NOT: graft.read_size
// CHECK: graft.select
// CHECK-NOT: graft.read_size
func.func @masked_write(%x: tensor<4xf32>, %mask: tensor<4xi1>, %v: tensor<f32>) -> tensor<4xf32> {
  %0 = graft.aten "aten.index_put.default"(self = %x, indices = [%mask], values = %v)
      : (tensor<4xf32>, tensor<4xi1>, tensor<f32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
