// RUN: graft-opt %s --graft-fuse --split-input-file --verify-diagnostics --allow-unregistered-dialect

// Typed ops must be lowered first.
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{no kernel can be made of this 'graft.unary'}}
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// A module has an entry point.
// expected-error @below {{expected a public function to compile}}
module {
  func.func private @declared()
}

// -----

// A program's body is one block.
// expected-error @below {{a program must have one block}}
func.func @f() {
  "test.branch"()[^next] : () -> ()
^next:
  return
}

// -----

// A function that uses symbols declares them.
// expected-error @below {{the symbol s0 is not declared in 'graft.symbols'}}
func.func @f(%x: tensor<?xf32, #graft.sizes<s0>>) {
  return
}
