// RUN: graft-opt %s --split-input-file --graft-recompute-operands --mlir-print-debuginfo=false | FileCheck %s
// RUN: graft-opt %s --split-input-file --graft-compile --mlir-print-debuginfo=false | FileCheck %s --check-prefix=CPU
// RUN: graft-opt %s --split-input-file --graft-compile=target=cuda-sim --mlir-print-debuginfo=false \
// RUN:   | FileCheck %s --check-prefix=GPU

// Group scales are applied where the weight is read, with the views moved ahead of them.
// CHECK-LABEL: @grouped(
// CHECK: %[[BYTES:.*]] = graft.permute {{.*}} -> tensor<128x64xi8>
// CHECK-NEXT: %[[WIDE:.*]] = graft.cast %[[BYTES]] {graft.recompute}
// CHECK: %[[SCALED:.*]] = graft.binary mul %[[WIDE]], %{{.*}} {graft.recompute} : tensor<128x64xf32>
// CHECK-NEXT: graft.matmul %{{.*}}, %[[SCALED]]

// The CPU packs the bytes and the scales, each at its own size. A GPU reads both as they lie.
// CPU-LABEL: plan.program
// CPU: plan.alloc persistent : <tensor<{{[0-9]+}}x128x{{[0-9]+}}xi8>>
// CPU-NEXT: plan.alloc persistent : <tensor<{{[0-9]+}}x4x{{[0-9]+}}xf32>>
// CPU-NEXT: plan.initializer
// GPU-LABEL: plan.program
// GPU-NOT: plan.alloc
// GPU: plan.launch "matmul
func.func @grouped(%w: tensor<64x4x32xi8> {graft.origin = #graft.buffer<"m.w">, graft.frozen},
                   %s: tensor<64x4x1xf32> {graft.origin = #graft.buffer<"m.s">, graft.frozen},
                   %x: tensor<512x128xf32>) -> tensor<512x64xf32> {
  %0 = graft.cast %w : tensor<64x4x32xi8> -> tensor<64x4x32xf32>
  %1 = graft.broadcast %s : tensor<64x4x1xf32> -> tensor<64x4x32xf32>
  %2 = graft.binary mul %0, %1 : tensor<64x4x32xf32>
  %3 = graft.reshape %2 : tensor<64x4x32xf32> -> tensor<64x128xf32>
  %4 = graft.permute %3 [1, 0] : tensor<64x128xf32> -> tensor<128x64xf32>
  %5 = graft.matmul %x, %4 : (tensor<512x128xf32>, tensor<128x64xf32>) -> tensor<512x64xf32>
  return %5 : tensor<512x64xf32>
}

// -----

// A frozen half weight is expanded for a few rows, which wait for memory, and folded for many.
// CHECK-LABEL: @halves(
// CHECK: %[[FOLDED:.*]] = graft.unary neg %{{[0-9]+}} :
// CHECK: %[[READ:.*]] = graft.unary neg %{{.*}} {graft.recompute}
// CHECK-NEXT: graft.matmul %{{.*}}, %[[READ]] : (tensor<2x64xf32>
// CHECK-NEXT: graft.matmul %{{.*}}, %[[FOLDED]] : (tensor<64x64xf32>
!m = tensor<64x64xf32>
func.func @halves(%w: tensor<64x64xbf16> {graft.origin = #graft.buffer<"m.w">, graft.frozen},
                  %few: tensor<2x64xf32>, %many: !m) -> (tensor<2x64xf32>, !m) {
  %0 = graft.cast %w : tensor<64x64xbf16> -> !m
  %1 = graft.unary neg %0 : !m
  %2 = graft.matmul %few, %1 : (tensor<2x64xf32>, !m) -> tensor<2x64xf32>
  %3 = graft.matmul %many, %1 : (!m, !m) -> !m
  return %2, %3 : tensor<2x64xf32>, !m
}

// -----

// What saves no memory is left.
// CHECK-LABEL: @as_large(
// CHECK-NOT: graft.recompute
!m = tensor<8x8xf32>
func.func @as_large(%w: !m, %x: !m) -> !m {
  %0 = graft.unary neg %w : !m
  %1 = graft.matmul %x, %0 : (!m, !m) -> !m
  return %1 : !m
}
