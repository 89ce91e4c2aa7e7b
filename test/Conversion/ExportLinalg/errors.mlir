// RUN: graft-opt %s --graft-export-linalg=state=globals --split-input-file --verify-diagnostics
// RUN: echo | not graft-opt --graft-export-linalg=state=files 2>&1 | FileCheck %s
// CHECK: state is 'files', but must be arguments or globals

func.func @fallback(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{cannot export 'aten.linalg_matrix_exp.default': Graft has no rule for it}}
  %0 = graft.aten "aten.linalg_matrix_exp.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @check(%c: tensor<i1>) {
  // expected-warning @+1 {{the exported function does not make this check: x is negative}}
  graft.check %c "x is negative"
  return
}

// -----

!square = tensor<?xf32, #graft.sizes<s0 * s0>>
!line = tensor<?xi64, #graft.sizes<s0>>
func.func @size(%x: !square) -> !line attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // expected-error @+1 {{cannot export the size s0: it does not follow from the sizes of the inputs}}
  %0 = graft.iota 0 -> !line
  return %0 : !line
}

// -----

!t = tensor<?xf32, #graft.sizes<s0>>
// expected-error @+1 {{cannot export 'net.cache' as a global: its sizes are dynamic}}
func.func @global(%cache: !t {graft.origin = #graft.buffer<"net.cache">})
    -> (!t {graft.writes = #graft.path<"net.cache">}) attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  return %cache : !t
}

// -----

!t = tensor<3x3xf32>
func.func @log_sum(%x: !t) -> tensor<3xf32> {
  // expected-error @+1 {{cannot export 'graft.attention': its log-sum-exp is used}}
  %0:2 = graft.attention %x, %x, %x {scale = 0.5} : (!t, !t, !t) -> (!t, tensor<3xf32>)
  return %0#1 : tensor<3xf32>
}

// -----

// expected-error @+1 {{cannot export kernels}}
module attributes {graft.stage = #graft.stage<fused>} {}
