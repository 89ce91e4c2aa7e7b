// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A gather indexes every dimension.
func.func @f(%x: tensor<9x4xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{expects one index tensor for each dimension}}
  %0 = graft.gather %x[%i] : (tensor<9x4xf32>, tensor<2xi64>) -> tensor<2xf32>
  return
}

// -----

// A gather's indices have the result's shape.
func.func @f(%x: tensor<9xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{expects indices of type 'tensor<3xi64>'}}
  %0 = graft.gather %x[%i] : (tensor<9xf32>, tensor<2xi64>) -> tensor<3xf32>
  return
}

// -----

// A gather keeps the element type.
func.func @f(%x: tensor<9xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{expects elements of type 'tensor<2xf32>'}}
  %0 = graft.gather %x[%i] : (tensor<9xf32>, tensor<2xi64>) -> tensor<2xf16>
  return
}

// -----

// Indices have 64 bits.
func.func @f(%x: tensor<9xf32>, %i: tensor<2xi32>) {
  // expected-error @below {{ranked tensor of i64}}
  %0 = graft.gather %x[%i] : (tensor<9xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

// A scatter indexes every dimension.
func.func @f(%u: tensor<2xf32>, %x: tensor<9x4xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{expects one index tensor for each dimension}}
  %0 = graft.scatter %u into %x[%i]
      : (tensor<2xf32>, tensor<9x4xf32>, tensor<2xi64>) -> tensor<9x4xf32>
  return
}

// -----

// A scatter's indices have the shape of the updates.
func.func @f(%u: tensor<3xf32>, %x: tensor<9xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{expects indices of type 'tensor<3xi64>'}}
  %0 = graft.scatter %u into %x[%i]
      : (tensor<3xf32>, tensor<9xf32>, tensor<2xi64>) -> tensor<9xf32>
  return
}

// -----

// Updates have the target's element type.
func.func @f(%u: tensor<2xf16>, %x: tensor<9xf32>, %i: tensor<2xi64>) {
  // expected-error @below {{expects elements of type 'tensor<2xf32>'}}
  %0 = graft.scatter %u into %x[%i]
      : (tensor<2xf16>, tensor<9xf32>, tensor<2xi64>) -> tensor<9xf32>
  return
}
