// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

// The fill value takes the result's type.
// CHECK-LABEL: @full(
func.func @full() -> tensor<2x4xf16> {
  // CHECK-NEXT: graft.full 3.000000e+00 : f16 -> tensor<2x4xf16>
  %0 = graft.aten "aten.full.default"(size = [2, 4], fill_value = 3) : () -> tensor<2x4xf16>
  return %0 : tensor<2x4xf16>
}

// A size can be a fill value.
// CHECK-LABEL: @full_of_size(
func.func @full_of_size(%n: i64 {graft.value = #graft.size<s0>})
    -> tensor<4xi64>
    attributes {graft.symbols = [#graft.symbol<min = 1>]} {
  // CHECK: graft.full #graft.size<s0> -> tensor<4xi64>
  %0 = graft.aten "aten.full.default"(size = [4], fill_value = %n) : (i64) -> tensor<4xi64>
  return %0 : tensor<4xi64>
}

// A range of floats steps in double precision and rounds once.
// CHECK-LABEL: @arange(
func.func @arange() -> tensor<4xf32> {
  // CHECK: %[[IOTA:[a-z0-9_]+]] = graft.iota 0 -> tensor<4xi64>
  // CHECK: %[[WIDE:[a-z0-9_]+]] = graft.cast %[[IOTA]] : tensor<4xi64> -> tensor<4xf64>
  // CHECK: %[[STEPS:[a-z0-9_]+]] = graft.binary mul %[[WIDE]],
  // CHECK: %[[SUM:[a-z0-9_]+]] = graft.binary add %[[STEPS]],
  // CHECK: graft.cast %[[SUM]] : tensor<4xf64> -> tensor<4xf32>
  %0 = graft.aten "aten.arange.start_step"(start = 1, end = 3, step = 0.5)
      : () -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// An assertion about types leaves nothing.
// CHECK-LABEL: @assertion(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @assertion(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: return %[[X]]
  graft.aten ordered "aten._assert_tensor_metadata.default"(a = %x, dtype = f32)
      : (tensor<4xf32>) -> ()
  return %x : tensor<4xf32>
}
