// RUN: graft-opt %s --graft-quantize=modules=**=w8a8 | FileCheck %s --check-prefixes=CHECK,W8A8
// RUN: graft-opt %s --graft-quantize=modules=**=int4 | FileCheck %s --check-prefixes=CHECK,INT4

#net = #graft.module<"net", "Net">

// Layers of one input become one product. With 4 bits its columns have a scale for each group.
// CHECK-LABEL: @siblings(
func.func @siblings(%a: tensor<8x128xf32> {graft.frozen}, %b: tensor<5x128xf32> {graft.frozen},
                    %x: tensor<2x128xf32>) -> (tensor<2x8xf32>, tensor<2x5xf32>)
    attributes {graft.modules = [#net]} {
  // W8A8: graft.integer_matmul {{.*}} (tensor<2x128xi8>, tensor<32x13xi32>, tensor<2x2xi32>, tensor<2x2xf32>)
  // INT4: graft.integer_matmul {{.*}} (tensor<2x128xi8>, tensor<16x13xi32>, tensor<2x4xi32>, tensor<2x4xf32>, tensor<4x13xf32>)
  // CHECK-NOT: graft.integer_matmul
  // CHECK: graft.slice {{.*}} from <0> {{.*}} -> tensor<2x8xf32>
  // CHECK: graft.slice {{.*}} from <8> {{.*}} -> tensor<2x5xf32>
  %0 = graft.linear %x, %a : (tensor<2x128xf32>, tensor<8x128xf32>) -> tensor<2x8xf32> loc(fused<#net>["m.py":1:0])
  %1 = graft.linear %x, %b : (tensor<2x128xf32>, tensor<5x128xf32>) -> tensor<2x5xf32> loc(fused<#net>["m.py":2:0])
  return %0, %1 : tensor<2x8xf32>, tensor<2x5xf32>
}

// Only w8a8 takes a convolution. Each tap of a pixel is a group, padded to a word.
// CHECK-LABEL: @convolution(
func.func @convolution(%w: tensor<6x3x5xf32> {graft.frozen}, %x: tensor<1x3x9xf32>) -> tensor<1x6x5xf32>
    attributes {graft.modules = [#net]} {
  // W8A8: graft.integer_matmul {{.*}} (tensor<5x20xi8>, tensor<5x6xi32>, tensor<5x5xi32>, tensor<5x5xf32>)
  // INT4: graft.convolution
  %0 = graft.convolution %x, %w {stride = array<i64: 1>, padding = array<i64: 0>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x3x9xf32>, tensor<6x3x5xf32>) -> tensor<1x6x5xf32> loc(fused<#net>["m.py":3:0])
  return %0 : tensor<1x6x5xf32>
}
