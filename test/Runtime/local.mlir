// REQUIRES: x86
// RUN: graft-compile %s --arch=x86-64-v2 -o %t
// RUN: graft-local-test %build/lib/libGraftRuntime.so %t | FileCheck %s

// Kernels find libm, and libgcc's conversions of halves, in a host that links neither.
// CHECK: ready
func.func @forward() -> tensor<40xf16> {
  %0 = graft.iota 0 -> tensor<40xi64>
  %1 = graft.cast %0 : tensor<40xi64> -> tensor<40xf16>
  %2 = graft.unary tan %1 : tensor<40xf16>
  return %2 : tensor<40xf16>
}
