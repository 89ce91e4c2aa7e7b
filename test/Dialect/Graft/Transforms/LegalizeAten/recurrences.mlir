// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

!steps = tensor<?x1x8xf32, #graft.sizes<s0>>
!state = tensor<1x1x8xf32>
!w = tensor<8x8xf32>

// The inputs of all steps are one product, ahead of a loop over the length.
// CHECK-LABEL: @rnn(
// CHECK: graft.linear
// CHECK: graft.for <s1> below <s0>
// CHECK: graft.linear
// CHECK: graft.unary tanh
// CHECK: graft.yield
func.func @rnn(%x: !steps, %h: !state, %a: !w, %b: !w) -> (!steps, !state)
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  %0:2 = graft.aten "aten.rnn_tanh.input"(input = %x, hx = %h, params = [%a, %b],
      has_biases = false, num_layers = 1, dropout = 0.0, train = false,
      bidirectional = false, batch_first = false) : (!steps, !state, !w, !w) -> (!steps, !state)
  return %0#0, %0#1 : !steps, !state
}
