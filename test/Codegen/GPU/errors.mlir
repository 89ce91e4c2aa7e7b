// RUN: graft-opt %s --graft-emit-gpu --split-input-file --verify-diagnostics

// A row kernel says which dimensions number its rows.
// expected-error @below {{expected a kernel as graft-fuse and graft-assign-destinations make them}}
func.func private @kernel(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<row>} {
  %0 = graft.materialize %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// Attention with so large a head has no emitter.
func.func private @kernel(%q: tensor<8x4096xf32>)
    -> tensor<8x4096xf32>
    attributes {graft.kernel = #graft.emitter<attention>} {
  // expected-error @below {{this attention must be decomposed}}
  %0 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<8x4096xf32>, tensor<8x4096xf32>, tensor<8x4096xf32>) -> tensor<8x4096xf32>
  return %0 : tensor<8x4096xf32>
}
