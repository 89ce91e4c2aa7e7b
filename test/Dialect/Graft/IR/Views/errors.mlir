// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A reshape keeps the number of elements.
func.func @f(%x: tensor<6xf32>) {
  // expected-error @below {{cannot turn 6 elements into 8}}
  %0 = graft.reshape %x : tensor<6xf32> -> tensor<2x4xf32>
  return
}

// -----

// That holds for symbolic sizes too.
func.func @f(%x: tensor<?xf32, #graft.sizes<s0>>) {
  // expected-error @below {{cannot turn s0 elements into s1}}
  %0 = graft.reshape %x : tensor<?xf32, #graft.sizes<s0>> -> tensor<?xf32, #graft.sizes<s1>>
  return
}

// -----

// A reshape keeps the element type.
func.func @f(%x: tensor<6xf32>) {
  // expected-error @below {{expects a result of type 'tensor<2x3xf32>'}}
  %0 = graft.reshape %x : tensor<6xf32> -> tensor<2x3xf16>
  return
}

// -----

// An order repeats no dimension.
func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @below {{expects an order that names each dimension once}}
  %0 = graft.permute %x [0, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

// An order omits no dimension.
func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @below {{expects an order that names each dimension once}}
  %0 = graft.permute %x [0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

// A permutation moves the sizes.
func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @below {{expects a result of type 'tensor<3x2xf32>'}}
  %0 = graft.permute %x [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

// A broadcast drops no dimension.
func.func @f(%x: tensor<1x3xf32>) {
  // expected-error @below {{expects a result of rank 2 or more}}
  %0 = graft.broadcast %x : tensor<1x3xf32> -> tensor<3xf32>
  return
}

// -----

// Only a size of one is repeated.
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{cannot broadcast size 2 to 4}}
  %0 = graft.broadcast %x : tensor<2xf32> -> tensor<4xf32>
  return
}

// -----

// A broadcast keeps the element type.
func.func @f(%x: tensor<1xf32>) {
  // expected-error @below {{expects a result of type 'tensor<4xf32>'}}
  %0 = graft.broadcast %x : tensor<1xf32> -> tensor<4xf16>
  return
}

// -----

// A slice cuts a dimension of its input.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{has no dimension 1 in a tensor of rank 1}}
  %0 = graft.slice %x dim 1 from <0> by 1 : tensor<8xf32> -> tensor<4xf32>
  return
}

// -----

// A slice's result has that dimension.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{has no dimension 0 in a tensor of rank 0}}
  %0 = graft.slice %x dim 0 from <0> by 1 : tensor<8xf32> -> tensor<f32>
  return
}

// -----

// A slice advances.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{expects a step other than zero}}
  %0 = graft.slice %x dim 0 from <0> by 0 : tensor<8xf32> -> tensor<4xf32>
  return
}

// -----

// A slice stays below the end.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{reads position 8 of a dimension of size 8}}
  %0 = graft.slice %x dim 0 from <2> by 2 : tensor<8xf32> -> tensor<4xf32>
  return
}

// -----

// A reversed slice stays above the start.
func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{reads position -1 of a dimension of size 8}}
  %0 = graft.slice %x dim 0 from <2> by -1 : tensor<8xf32> -> tensor<4xf32>
  return
}

// -----

// A slice keeps the other sizes.
func.func @f(%x: tensor<8x3xf32>) {
  // expected-error @below {{expects a result of type 'tensor<4x3xf32>'}}
  %0 = graft.slice %x dim 0 from <0> by 1 : tensor<8x3xf32> -> tensor<4x2xf32>
  return
}

// -----

// A concatenation has a part.
func.func @f() {
  // expected-error @below {{expects at least one input}}
  %0 = graft.concat dim 0 : () -> tensor<0xf32>
  return
}

// -----

// Parts join along a dimension.
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{has no dimension -1 in a tensor of rank 1}}
  %0 = graft.concat %x, %x dim -1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

// Parts have the result's rank.
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{expects inputs of rank 2 or more}}
  %0 = graft.concat %x, %x dim 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return
}

// -----

// Parts agree in the other sizes.
func.func @f(%x: tensor<1x3xf32>, %y: tensor<1x4xf32>) {
  // expected-error @below {{expects an input of type 'tensor<1x3xf32>'}}
  %0 = graft.concat %x, %y dim 0 : (tensor<1x3xf32>, tensor<1x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

// The parts' sizes add up.
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{expects a result of type 'tensor<4xf32>'}}
  %0 = graft.concat %x, %x dim 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>
  return
}
