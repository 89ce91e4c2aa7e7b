// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A scan combines as a reduction does.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot reduce with 'sub'}}
  %0 = graft.scan sub %x dim 0 : tensor<4xf32>
  return
}

// -----

// It runs along a dimension.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{has no dimension 1}}
  %0 = graft.scan add %x dim 1 : tensor<4xf32>
  return
}

// -----

// A sort gives at most a whole row.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot give more positions than a row has}}
  %0 = graft.argsort %x : tensor<4xf32> -> tensor<5xi64>
  return
}

// -----

// It keeps the leading sizes.
func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<2x4xi64>'}}
  %0 = graft.argsort %x : tensor<2x4xf32> -> tensor<3x4xi64>
  return
}

// -----

// A scatter combines whole words.
func.func @f(%x: tensor<4xf16>, %i: tensor<4xi64>) {
  // expected-error @below {{can combine only elements of 32 or 64 bits}}
  %0 = graft.scatter %x into %x[%i] with add : (tensor<4xf16>, tensor<4xf16>, tensor<4xi64>) -> tensor<4xf16>
  return
}
