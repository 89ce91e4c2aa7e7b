// RUN: graft-opt %s --graft-filter-arguments --convert-graft-to-plan --split-input-file \
// RUN:   --verify-diagnostics

// A result cannot live in an input's memory.
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{result 0 has no memory of its own}}
  return %x : tensor<4xf32>
}

// -----

// Every op is in a step.
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'graft.unary' is in no kernel or region}}
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// A kernel must have code.
func.func private @kernel(tensor<4xf32>) -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>}

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{the kernel 'kernel' has not been emitted}}
  %0 = graft.launch @kernel(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// Ordinary functions cannot be called.
func.func private @external()

func.func @f() {
  // expected-error @below {{a program may call only delegate regions}}
  call @external() : () -> ()
  return
}

// -----

// A delegate must exist.
func.func private @region() attributes {graft.delegate = "abacus"} {
  return
}

func.func @f() {
  // expected-error @below {{there is no delegate named 'abacus'}}
  call @region() : () -> ()
  return
}

// -----

// PyTorch knows no typed op.
func.func private @region(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.delegate = "pytorch"} {
  // expected-error @below {{PyTorch runs only 'graft.aten', not 'graft.unary'}}
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @region(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// An integer leaves a region only as an object.
func.func private @region() -> i64 attributes {graft.delegate = "pytorch"} {
  %0 = graft.aten "aten.seed.default"() : () -> i64
  return %0 : i64
}

func.func @f() {
  // expected-error @below {{a region can give only tensors and objects}}
  %0 = call @region() : () -> i64
  return
}

// -----

// The arms of a branch agree on where a result lies.
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{result 0 of this 'graft.if' has no one place}}
  %0 = graft.if %c -> tensor<4xf32> {
    graft.check %c "bad"
    graft.yield %x : tensor<4xf32>
  } else {
    graft.yield %y : tensor<4xf32>
  }
  return
}

// -----

// Entry points agree on the type of what they share.
func.func @f(%b: tensor<i1> {graft.origin = #graft.buffer<"m.b">}) {
  graft.check %b "bad"
  return
}
// expected-error @below {{in 'g', 'm.b' has another type, other strides or other paths}}
func.func @g(%b: tensor<4xf32> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<4xf32> {graft.writes = #graft.path<"m.b">}) {
  return %b : tensor<4xf32>
}

// -----

// What one writes is constant in none.
// expected-error @below {{in 'f', 'm.b' is shared and written, so can be neither frozen nor owned}}
func.func @f(%b: tensor<i1> {graft.origin = #graft.buffer<"m.b">, graft.frozen}) {
  graft.check %b "bad"
  return
}
func.func @g(%b: tensor<i1> {graft.origin = #graft.buffer<"m.b">})
    -> (tensor<i1> {graft.writes = #graft.path<"m.b">}) {
  return %b : tensor<i1>
}
