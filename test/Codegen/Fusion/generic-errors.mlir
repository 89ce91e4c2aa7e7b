// RUN: graft-opt %s --graft-fuse --split-input-file --verify-diagnostics

// An emitter cannot follow an indexing map that does arithmetic.
func.func @f(%x: tensor<8xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  // expected-error @below {{no kernel can be made of this 'linalg.generic'}}
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<8xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%element: f32, %unused: f32):
    linalg.yield %element : f32
  } -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// A reduction starts from its neutral element, since lanes and threads each start one.
func.func @f(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{no kernel can be made of this 'linalg.generic'}}
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) {
  ^bb0(%element: f32, %sum: f32):
    %next = arith.addf %sum, %element : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %0 : tensor<f32>
}
