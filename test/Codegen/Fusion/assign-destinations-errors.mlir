// RUN: graft-opt %s --graft-assign-destinations --split-input-file --verify-diagnostics

// Every op must be in a kernel.
func.func @f(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  // expected-error @below {{expected the output of graft-fuse}}
  %0 = graft.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

// Destinations are assigned once.
func.func private @kernel(tensor<4xf32>) -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>}

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{expected the output of graft-fuse}}
  %0 = graft.launch @kernel(%x) into %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// Kernels are merged only afterwards, since each gets the strides of one launch.
func.func private @kernel(tensor<4xf32>) -> tensor<4xf32>
    attributes {graft.kernel = #graft.emitter<loop>}

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graft.launch @kernel(%x) : (tensor<4xf32>) -> tensor<4xf32>
  // expected-error @below {{expected the output of graft-fuse}}
  %1 = graft.launch @kernel(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
