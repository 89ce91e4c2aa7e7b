// RUN: graft-opt %s --split-input-file --verify-diagnostics

// The runtime must be able to size a buffer.
// expected-error @below {{a buffer needs #graft.sizes for each '?'}}
!type = !plan.buffer<tensor<?xf32>>

// -----

// Strides match the rank.
// expected-error @below {{a buffer needs one stride for each dimension}}
!type = !plan.buffer<tensor<2x3xf32>, strides <1>>

// -----

// A buffer belongs to a program.
// expected-error @below {{expects parent op 'plan.program'}}
%0 = plan.output : <tensor<4xf32>>

// -----

// So does a scalar.
// expected-error @below {{expects parent op 'plan.program'}}
plan.scalar "n" = <s0>

// -----

// So does a step.
// expected-error @below {{expects parent op to be one of 'plan.program, plan.initializer, plan.for, plan.if, plan.while'}}
"plan.call"() <{delegate = "d", operandSegmentSizes = array<i32: 0, 0, 0>, payload = "", sizes = #graft.sizes<>}> : () -> ()

// -----

// A program's symbols have their own attribute.
plan.program {
  plan.scalar "n" = <s0>
// expected-error @below {{attribute 'symbols' failed to satisfy constraint}}
} {guards = [], reported = #graft.sizes<>, signature = "", symbols = [1]}

// -----

// A launch can join only one of the same kernel.
plan.program {
  %0 = plan.output : <tensor<4xf32>>
  // expected-error @+1 {{must follow a launch of its kernel}}
  plan.launch joined "k"() -> %0 <tasks = <1>, work = <1>, threads = 32, checks = false, symbols = []>
      : -> <tensor<4xf32>>
} {symbols = [], guards = [], reported = #graft.sizes<>, signature = ""}
