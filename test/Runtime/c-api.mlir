// A C program runs an artifact with neither Python nor LLVM, and survives its own mistakes.
// RUN: graft-compile %s -o %t.cpu && graft-api-test %t.cpu | FileCheck %s
// RUN: graft-compile %s --target=cuda-sim -o %t.sim && graft-api-test %t.sim | FileCheck %s
// RUN: graft-opt %s --graft-compile | graft-compile -o %t.own && graft-api-test %t.own | FileCheck %s
// RUN: %if sanitizers %{ graft-api-test-sanitized %t.cpu | FileCheck %s %}
// RUN: %if sanitizers %{ graft-api-test-sanitized %t.sim | FileCheck %s %}

// CHECK:      truncated: 1 the file is truncated
// CHECK-NEXT: load: 0 ok
// CHECK-NEXT: create: 0 ok
// CHECK-NEXT: run: 0 ok
// CHECK-NEXT: 6 -1 5 0
// CHECK-NEXT: null: 2 a required pointer is NULL
// CHECK-NEXT: count: 2 the program takes 2 inputs, but was given 1
// CHECK-NEXT: device: 2 x is on cuda:0, but must be on the CPU
// CHECK-NEXT: strides: 3 x must have strides [3, 1]
// CHECK-NEXT: memory: 8 the caller gave no memory for result 0
// CHECK-NEXT: again: 0 ok
// CHECK-NEXT: check: 0 ok
!input = tensor<?x3xf32, #graft.sizes<s0>>
!output = tensor<?x2xf32, #graft.sizes<s0>>
func.func @forward(%w: tensor<2x3xf32> {graft.origin = #graft.parameter<"model.weight">},
                   %x: !input {graft.origin = #graft.argument<"x">}) -> !output
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  %y = graft.linear %x, %w : (!input, tensor<2x3xf32>) -> !output
  return %y : !output
}
