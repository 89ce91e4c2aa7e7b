// RUN: graft-opt %s --graft-emit-cpu --split-input-file --verify-diagnostics

// A kernel holds only lowered ops.
// expected-error @below {{expected a kernel as graft-fuse and graft-assign-destinations make them}}
func.func private @kernel(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>} {
  %0 = graft.unary exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// A kernel holds the op that its emitter is for.
// expected-error @below {{expected a kernel as graft-fuse and graft-assign-destinations make them}}
func.func private @kernel(%x: tensor<4xf32>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<matmul>} {
  %0 = graft.materialize %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// A scatter needs its destination.
// expected-error @below {{a scatter needs its target; run graft-assign-destinations first}}
func.func private @kernel(%x: tensor<4xf32>, %u: tensor<2xf32>, %i: tensor<2xi64>)
    -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<scatter>} {
  %0 = graft.scatter %u into %x[%i]
      : (tensor<2xf32>, tensor<4xf32>, tensor<2xi64>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// The attention emitter has a limit on the head size.
func.func private @kernel(%q: tensor<8x4096xf32>)
    -> tensor<8x4096xf32>
    attributes {graft.kernel = #graft.emitter<attention>} {
  // expected-error @below {{this attention must be decomposed}}
  %0 = graft.attention %q, %q, %q {scale = 0.5}
      : (tensor<8x4096xf32>, tensor<8x4096xf32>, tensor<8x4096xf32>) -> tensor<8x4096xf32>
  return %0 : tensor<8x4096xf32>
}
