// RUN: graft-opt %s --graft-legalize-aten=fallback=false --split-input-file --verify-diagnostics

// Without fallback, every declined operator is reported.
func.func @f(%x: tensor<4xf32>) -> tensor<3xf32> {
  // expected-error @below {{cannot compile 'aten.linalg_matrix_exp.default': Graft has no rule for it}}
  %0 = graft.aten "aten.linalg_matrix_exp.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  // expected-error @below {{cannot compile 'aten.permute.default': 'dims' does not name every dimension}}
  %1 = graft.aten "aten.permute.default"(self = %0, dims = [])
      : (tensor<4xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// -----

// A function that uses symbols declares them.
// expected-error @below {{the symbol s0 is not declared in 'graft.symbols'}}
func.func @f(%x: tensor<?xf32, #graft.sizes<s0>>) {
  return
}
