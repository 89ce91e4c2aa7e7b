// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A dynamic size needs an expression.
func.func @f(%x: tensor<?xf32>) {
  // expected-error @below {{with #graft.sizes for each '?'}}
  %0 = graft.unary neg %x : tensor<?xf32>
  return
}

// -----

// Typed ops take only the types that kernels compute with.
func.func @f(%x: tensor<4xi4>) {
  // expected-error @below {{must be ranked tensor of numbers}}
  %0 = graft.unary neg %x : tensor<4xi4>
  return
}

// -----

// A fill has the element type.
func.func @f() {
  // expected-error @below {{expects a #graft.size or a number of type 'f32'}}
  %0 = graft.full 1.0 : f64 -> tensor<4xf32>
  return
}

// -----

// An iota runs along a dimension.
func.func @f() {
  // expected-error @below {{has no dimension 1 in a tensor of rank 1}}
  %0 = graft.iota 1 -> tensor<4xi64>
  return
}

// -----

// A transcendental function takes floats.
func.func @f(%x: tensor<4xi32>) {
  // expected-error @below {{cannot apply 'exp' to 'i32'}}
  %0 = graft.unary exp %x : tensor<4xi32>
  return
}

// -----

// Inversion takes integers.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot apply 'not' to 'f32'}}
  %0 = graft.unary not %x : tensor<4xf32>
  return
}

// -----

// An angle takes floats.
func.func @f(%x: tensor<4xi32>) {
  // expected-error @below {{cannot apply 'atan2' to 'i32'}}
  %0 = graft.binary atan2 %x, %x : tensor<4xi32>
  return
}

// -----

// Bitwise functions take integers.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot apply 'xor' to 'f32'}}
  %0 = graft.binary xor %x, %x : tensor<4xf32>
  return
}

// -----

// A comparison keeps the shape.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<4xi1>'}}
  %0 = graft.compare lt %x, %x : tensor<4xf32> -> tensor<5xi1>
  return
}

// -----

// A condition is not broadcast.
func.func @f(%c: tensor<1xi1>, %x: tensor<4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<1xf32>'}}
  %0 = graft.select %c, %x, %x : tensor<1xi1>, tensor<4xf32>
  return
}

// -----

// A cast keeps the shape.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<4xf16>'}}
  %0 = graft.cast %x : tensor<4xf32> -> tensor<2x2xf16>
  return
}

// -----

func.func @width(%x: tensor<4xf32>) {
  // expected-error @below {{'graft.bitcast' op}}
  %0 = graft.bitcast %x : tensor<4xf32> -> tensor<4xi64>
  return
}
