// RUN: graft-opt %s --graft-import-linalg --split-input-file --verify-diagnostics

func.func @rounding(%x: tensor<4xf32>) -> tensor<4xf16> {
  // expected-error @+1 {{it rounds 'toward_zero', and kernels round only to the nearest}}
  %0 = arith.truncf %x toward_zero : tensor<4xf32> to tensor<4xf16>
  return %0 : tensor<4xf16>
}

// -----

func.func @combiner(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{it reduces with something other than a sum, a product, a maximum or a minimum}}
  %0 = linalg.reduce { arith.divf } ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

// -----

func.func @recurrence(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{a result depends on a running value other than through one sum}}
  %0 = linalg.reduce ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0] (%a: f32, %sum: f32) {
    %1 = arith.mulf %a, %sum : f32
    %2 = arith.addf %1, %sum : f32
    linalg.yield %2 : f32
  }
  return %0 : tensor<f32>
}

// -----

func.func @diagonal(%x: tensor<4xf32>, %into: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{its parallel loops do not write each element of a result exactly once}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%into : tensor<4x4xf32>) {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

func.func @size_from_data(%count: tensor<i64>) -> tensor<?xf32> {
  %0 = tensor.extract %count[] : tensor<i64>
  %1 = arith.index_cast %0 : i64 to index
  // expected-error @+1 {{a size does not follow from those of the arguments}}
  %2 = tensor.empty(%1) : tensor<?xf32>
  return %2 : tensor<?xf32>
}

// -----

!t = tensor<?xf32>
func.func @sum_of_sizes(%x: !t, %y: !t) -> !t {
  %0 = tensor.concat dim(0) %x, %x : (!t, !t) -> !t
  // expected-error @+1 {{it needs the sizes 2 * s0 and s1 to be equal}}
  %1 = arith.addf %0, %y : !t
  return %1 : !t
}

// -----

!t = tensor<4xcomplex<f32>>
func.func @element(%x: !t) -> !t {
  // expected-error @+1 {{it works on tensor<4xcomplex<f32>>}}
  %0 = linalg.copy ins(%x : !t) outs(%x : !t) -> !t
  return %0 : !t
}

// -----

func.func @elided() -> tensor<4xf32> {
  // expected-error @+1 {{its elements are neither dense nor in a resource that the file holds in full}}
  %0 = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @unknown(%x: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  // expected-error @+1 {{no kernel can be made of this 'scf.for': Graft has no counterpart of it}}
  %0 = scf.for %i = %n to %n step %n iter_args(%y = %x) -> tensor<4xf32> {
    scf.yield %y : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

// -----

// expected-error @+1 {{argument 0: expected 'source.kind' to be parameter, buffer, constant or argument}}
func.func @origin(%x: tensor<4xf32> {source.kind = "weight", source.paths = ["w"]}) {
  return
}
