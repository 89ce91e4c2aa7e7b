// RUN: graft-opt %s --graft-filter-arguments --split-input-file --verify-diagnostics \
// RUN:   --allow-unregistered-dialect

// A program has no branches.
// expected-error @below {{a program must have one block}}
func.func @f() {
  "test.branch"()[^next] : () -> ()
^next:
  return
}

// -----

// A float is no argument.
// expected-error @below {{but not 'f32'}}
func.func @f(%x: f32) {
  return
}

// -----

// A dynamic size needs an expression.
// expected-error @below {{ranked tensors with #graft.sizes for each '?', but not 'tensor<?xf32>'}}
func.func @f(%x: tensor<?xf32>) {
  return
}

// -----

// A function that uses symbols declares them.
// expected-error @below {{the symbol s0 is not declared in 'graft.symbols'}}
func.func @f(%x: tensor<?xf32, #graft.sizes<s0>>) {
  return
}
