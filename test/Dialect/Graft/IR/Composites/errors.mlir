// RUN: graft-opt %s --split-input-file --verify-diagnostics

// A reduction is associative.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot reduce with 'sub'}}
  %0 = graft.reduce sub %x [0] : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Reduced dimensions exist.
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{has no dimension 1 in a tensor of rank 1}}
  %0 = graft.reduce add %x [1] : tensor<4xf32> -> tensor<f32>
  return
}

// -----

// Reduced dimensions are sorted.
func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @below {{expects dimensions in rising order}}
  %0 = graft.reduce add %x [1, 0] : tensor<2x4xf32> -> tensor<f32>
  return
}

// -----

// Reduced dimensions are removed.
func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<2xf32>'}}
  %0 = graft.reduce add %x [1] : tensor<2x4xf32> -> tensor<2x1xf32>
  return
}

// -----

// A product takes matrices.
func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{expects operands of rank 2 or more}}
  %0 = graft.matmul %a, %b : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

// The inner sizes of a product agree.
func.func @f(%a: tensor<2x3xf32>, %b: tensor<5x4xf32>) {
  // expected-error @below {{expects a right operand of type 'tensor<3x4xf32>'}}
  %0 = graft.matmul %a, %b : (tensor<2x3xf32>, tensor<5x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

// A product has the outer sizes.
func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<2x4xf32>'}}
  %0 = graft.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<4x2xf32>
  return
}

// -----

// A linear layer takes at least a vector.
func.func @f(%x: tensor<f32>, %w: tensor<4x1xf32>) {
  // expected-error @below {{expects an input of rank 1 or more}}
  %0 = graft.linear %x, %w : (tensor<f32>, tensor<4x1xf32>) -> tensor<4xf32>
  return
}

// -----

// Its weight is a matrix.
func.func @f(%x: tensor<3xf32>, %w: tensor<3xf32>) {
  // expected-error @below {{expects a weight of rank 2 or more}}
  %0 = graft.linear %x, %w : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

// Its weight has a row for each output.
func.func @f(%x: tensor<3xf32>, %w: tensor<3x4xf32>) {
  // expected-error @below {{expects a weight of type 'tensor<3x3xf32>'}}
  %0 = graft.linear %x, %w : (tensor<3xf32>, tensor<3x4xf32>) -> tensor<4xf32>
  return
}

// -----

// Its bias has an element for each output.
func.func @f(%x: tensor<3xf32>, %w: tensor<4x3xf32>) {
  // expected-error @below {{expects a bias of type 'tensor<4xf32>'}}
  %0 = graft.linear %x, %w, %x
      : (tensor<3xf32>, tensor<4x3xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

// Its result has an element for each output.
func.func @f(%x: tensor<3xf32>, %w: tensor<4x3xf32>) {
  // expected-error @below {{expects a result of type 'tensor<4xf32>'}}
  %0 = graft.linear %x, %w : (tensor<3xf32>, tensor<4x3xf32>) -> tensor<3xf32>
  return
}

// -----

// Softmax runs along a dimension.
func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @below {{has no dimension 2 in a tensor of rank 2}}
  %0 = graft.softmax %x dim 2 : tensor<2x4xf32>
  return
}

// -----

// A norm needs a row.
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{expects an input of rank 1 or more}}
  %0 = graft.layer_norm %x, %x, %x {epsilon = 0.1}
      : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

// A norm's weight is as long as a row.
func.func @f(%x: tensor<4xf32>, %w: tensor<2xf32>) {
  // expected-error @below {{expects a weight of type 'tensor<4xf32>'}}
  %0 = graft.layer_norm %x, %w, %x {epsilon = 0.1}
      : (tensor<4xf32>, tensor<2xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// So is its bias.
func.func @f(%x: tensor<4xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{expects a bias of type 'tensor<4xf32>'}}
  %0 = graft.layer_norm %x, %x, %b {epsilon = 0.1}
      : (tensor<4xf32>, tensor<4xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

// Attention takes matrices.
func.func @f(%q: tensor<4xf32>) {
  // expected-error @below {{expects operands of rank 2 or more}}
  %0 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// Keys are as deep as queries.
func.func @f(%q: tensor<3x4xf32>, %k: tensor<5x2xf32>) {
  // expected-error @below {{expects a key of type 'tensor<5x4xf32>'}}
  %0 = graft.attention %q, %k, %k {scale = 0.5}
      : (tensor<3x4xf32>, tensor<5x2xf32>, tensor<5x2xf32>) -> tensor<3x2xf32>
  return
}

// -----

// There is a value for each key.
func.func @f(%q: tensor<3x4xf32>, %k: tensor<5x4xf32>) {
  // expected-error @below {{expects a value of type 'tensor<5x4xf32>'}}
  %0 = graft.attention %q, %k, %q {scale = 0.5}
      : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  return
}

// -----

// A mask is not broadcast.
func.func @f(%q: tensor<3x4xf32>, %m: tensor<1x3xi1>) {
  // expected-error @below {{expects a mask of type 'tensor<3x3xi1>'}}
  %0 = graft.attention %q, %q, %q, %m {scale = 0.5}
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<1x3xi1>) -> tensor<3x4xf32>
  return
}

// -----

// An added mask has the queries' element type.
func.func @f(%q: tensor<3x4xf32>, %m: tensor<3x3xi64>) {
  // expected-error @below {{expects a mask of type 'tensor<3x3xf32>'}}
  %0 = graft.attention %q, %q, %q, %m {scale = 0.5}
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x3xi64>) -> tensor<3x4xf32>
  return
}

// -----

// There is a result for each query.
func.func @f(%q: tensor<3x4xf32>, %k: tensor<5x4xf32>) {
  // expected-error @below {{expects a result of type 'tensor<3x4xf32>'}}
  %0 = graft.attention %q, %k, %k {scale = 0.5}
      : (tensor<3x4xf32>, tensor<5x4xf32>, tensor<5x4xf32>) -> tensor<5x4xf32>
  return
}

// -----

// The heads of the keys divide those of the queries.
func.func @f(%q: tensor<5x3x4xf32>, %k: tensor<2x3x4xf32>) {
  // expected-error @below {{expects a key of type 'tensor<5x3x4xf32>'}}
  %0 = graft.attention %q, %k, %k {scale = 1.0}
      : (tensor<5x3x4xf32>, tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<5x3x4xf32>
  return
}

// -----

// An RMS normalization has a weight for each column.
func.func @f(%x: tensor<2x4xf32>, %w: tensor<2xf32>) {
  // expected-error @below {{expects a weight of type 'tensor<4xf32>'}}
  %0 = graft.rms_norm %x, %w {epsilon = 0.1} : (tensor<2x4xf32>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----

// A stride is positive.
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x4xf32> {
  // expected-error @+1 {{expects a positive stride}}
  %0 = graft.convolution %x, %w {stride = array<i64: 0>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  return %0 : tensor<1x4x4xf32>
}

// -----

// Groups divide the channels.
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x4xf32> {
  // expected-error @+1 {{expects the groups to divide}}
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 2}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x4xf32>
  return %0 : tensor<1x4x4xf32>
}

// -----

// The result has a position for each window.
func.func @f(%x: tensor<1x2x8xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x5xf32> {
  // expected-error @+1 {{expects a result of type 'tensor<1x4x4xf32>'}}
  %0 = graft.convolution %x, %w {stride = array<i64: 2>, padding = array<i64: 1>, dilation = array<i64: 1>, groups = 1}
      : (tensor<1x2x8xf32>, tensor<4x2x3xf32>) -> tensor<1x4x5xf32>
  return %0 : tensor<1x4x5xf32>
}

// -----

// The log-sum-exp of halves is f32.
func.func @f(%q: tensor<3x4xf16>) {
  // expected-error @below {{expects a log-sum-exp of type 'tensor<3xf32>'}}
  %0:2 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<3x4xf16>, tensor<3x4xf16>, tensor<3x4xf16>) -> (tensor<3x4xf16>, tensor<3xf16>)
  return
}

// -----

// A key range has two numbers for each query.
func.func @f(%q: tensor<3x4xf32>, %range: tensor<1x2xi32>) {
  // expected-error @below {{expects a key range of type 'tensor<3x2xi32>'}}
  %0 = graft.attention %q, %q, %q, %range {scale = 0.5}
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<1x2xi32>) -> tensor<3x4xf32>
  return
}

// -----

// The mask comes first.
func.func @f(%q: tensor<2x2xf32>, %range: tensor<2x2xi32>) {
  // expected-error @below {{expects at most a mask, and then a key range of i32}}
  %0 = graft.attention %q, %q, %q, %range, %q {scale = 0.5}
      : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xi32>, tensor<2x2xf32>)
      -> tensor<2x2xf32>
  return
}

// -----

// A word holds four bytes or eight nibbles.
func.func @f(%a: tensor<2x64xi8>, %b: tensor<32x5xi32>, %offsets: tensor<2x1xi32>) {
  // expected-error @below {{expects a fixed depth, with 4 or 8 steps to a word}}
  %0 = graft.integer_matmul %a, %b, %offsets
      : (tensor<2x64xi8>, tensor<32x5xi32>, tensor<2x1xi32>) -> tensor<2x5xi32>
  return
}

// -----

// No word lies in two groups.
func.func @f(%a: tensor<2x24xi8>, %b: tensor<3x5xi32>, %offsets: tensor<2x2xi32>) {
  // expected-error @below {{expects a fixed number of groups, of whole words}}
  %0 = graft.integer_matmul %a, %b, %offsets
      : (tensor<2x24xi8>, tensor<3x5xi32>, tensor<2x2xi32>) -> tensor<2x5xi32>
  return
}

// -----

// Only scales make the result a float.
func.func @f(%a: tensor<2x64xi8>, %b: tensor<16x5xi32>, %offsets: tensor<2x1xi32>) {
  // expected-error @below {{expects a result of type 'tensor<2x5xi32>'}}
  %0 = graft.integer_matmul %a, %b, %offsets
      : (tensor<2x64xi8>, tensor<16x5xi32>, tensor<2x1xi32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @groups(%x: tensor<6x3xf32>, %w: tensor<4x3x5xf32>, %ends: tensor<3xi64>) {
  // expected-error @below {{'graft.grouped_matmul' op}}
  %0 = graft.grouped_matmul %x, %w, %ends
      : (tensor<6x3xf32>, tensor<4x3x5xf32>, tensor<3xi64>) -> tensor<6x5xf32>
  return
}

// -----

// Dropout has a factor for each score.
func.func @f(%q: tensor<3x4xf32>) {
  // expected-error @below {{expects a dropout of type}}
  %0 = graft.attention %q, %q, %q dropout %q {scale = 0.5}
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  return
}

// -----

// A gradient takes one log-sum-exp and one offset for each query.
!m = tensor<3x4xf32>
func.func @f(%q: !m, %s: tensor<4xf32>) {
  // expected-error @below {{expects a log-sum-exp and an offset of type}}
  %0 = graft.attention_gradient %q, %q, %q from %q, %s, %s {scale = 0.5}
      : (!m, !m, !m, !m, tensor<4xf32>, tensor<4xf32>) -> !m
  return
}

// -----

// It is the gradient of the queries, or of the keys and values, but not of all three.
!m = tensor<3x4xf32>
func.func @f(%q: !m, %s: tensor<3xf32>) {
  // expected-error @below {{expects one result or two}}
  %0:3 = graft.attention_gradient %q, %q, %q from %q, %s, %s {scale = 0.5}
      : (!m, !m, !m, !m, tensor<3xf32>, tensor<3xf32>) -> (!m, !m, !m)
  return
}
