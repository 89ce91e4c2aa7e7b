// REQUIRES: x86
// RUN: graft-opt %s --graft-pack-for-cpu=arch=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: graft-opt %s --graft-pack-for-cpu=arch=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2

// A frozen weight is stored in panels, whose width follows the processor's vectors.
// CHECK-LABEL: @frozen(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @frozen(%x: tensor<32x40xf32>, %w: tensor<40x768xf32> {graft.frozen})
    -> tensor<32x768xf32> {
  // AVX512: graft.materialize {{.*}} : tensor<{{[0-9]+}}x40x{{32|48|64}}xf32>
  // AVX2: graft.materialize {{.*}} : tensor<{{[0-9]+}}x40x{{16|24}}xf32>
  // CHECK: %[[PACKED:[a-z0-9_]+]] = graft.reshape {{.*}} -> tensor<40x768xf32>
  // CHECK: graft.matmul %[[X]], %[[PACKED]]
  %0 = graft.matmul %x, %w : (tensor<32x40xf32>, tensor<40x768xf32>) -> tensor<32x768xf32>
  return %0 : tensor<32x768xf32>
}

// The last panel is padded with zeros, which the product does not see.
// CHECK-LABEL: @ragged(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[W:[^:]+]]:
func.func @ragged(%x: tensor<32x40xf32>, %w: tensor<40x101xf32> {graft.frozen})
    -> tensor<32x101xf32> {
  // CHECK: %[[ZEROS:[a-z0-9_]+]] = graft.full 0.000000e+00
  // CHECK: graft.concat %[[W]], %[[ZEROS]] dim 1
  // CHECK: graft.materialize
  // CHECK: %[[PACKED:[a-z0-9_]+]] = graft.slice {{.*}} -> tensor<40x101xf32>
  // CHECK: graft.matmul %[[X]], %[[PACKED]]
  %0 = graft.matmul %x, %w : (tensor<32x40xf32>, tensor<40x101xf32>) -> tensor<32x101xf32>
  return %0 : tensor<32x101xf32>
}

// Half weights stay small, and bf16 is stored in pairs along the depth.
// CHECK-LABEL: @half(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @half(%x: tensor<32x40xf32>, %w: tensor<40x768xbf16> {graft.frozen})
    -> tensor<32x768xf32> {
  // CHECK: graft.materialize {{.*}}x20x{{16|64}}x2xbf16>
  // CHECK: %[[WIDE:[a-z0-9_]+]] = graft.cast
  // CHECK: graft.matmul %[[X]], %[[WIDE]]
  %0 = graft.cast %w : tensor<40x768xbf16> -> tensor<40x768xf32>
  %1 = graft.matmul %x, %0 : (tensor<32x40xf32>, tensor<40x768xf32>) -> tensor<32x768xf32>
  return %1 : tensor<32x768xf32>
}

// An operand that varies is read in place if its rows are contiguous.
// CHECK-LABEL: @varying(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[Y:[^:]+]]:
func.func @varying(%x: tensor<32x40xf32>, %y: tensor<40x64xf32>) -> tensor<32x64xf32> {
  // CHECK-NEXT: graft.matmul %[[X]], %[[Y]]
  %0 = graft.matmul %x, %y : (tensor<32x40xf32>, tensor<40x64xf32>) -> tensor<32x64xf32>
  return %0 : tensor<32x64xf32>
}

// So is a transposed one, whose panels each task gathers.
// CHECK-LABEL: @varying_transposed(
func.func @varying_transposed(%x: tensor<32x48xf32>, %y: tensor<64x48xf32>)
    -> tensor<32x64xf32> {
  // CHECK-NEXT: graft.permute
  // CHECK-NEXT: graft.matmul
  %0 = graft.permute %y [1, 0] : tensor<64x48xf32> -> tensor<48x64xf32>
  %1 = graft.matmul %x, %0 : (tensor<32x48xf32>, tensor<48x64xf32>) -> tensor<32x64xf32>
  return %1 : tensor<32x64xf32>
}

// Unless its depth is no whole number of vectors: then it is packed on each call.
// CHECK-LABEL: @varying_ragged(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @varying_ragged(%x: tensor<32x41xf32>, %y: tensor<64x41xf32>)
    -> tensor<32x64xf32> {
  // CHECK: graft.materialize
  // CHECK: graft.matmul %[[X]],
  %0 = graft.permute %y [1, 0] : tensor<64x41xf32> -> tensor<41x64xf32>
  %1 = graft.matmul %x, %0 : (tensor<32x41xf32>, tensor<41x64xf32>) -> tensor<32x64xf32>
  return %1 : tensor<32x64xf32>
}

// An embedding that is tied to a weight reads the packed copy.
// CHECK-LABEL: @tied(
func.func @tied(%ids: tensor<2x8xi64>, %columns: tensor<2x8xi64>, %w: tensor<64x8xf32> {graft.frozen})
    -> tensor<2x64xf32> {
  // CHECK: graft.materialize
  // CHECK: %[[PACKED:[a-z0-9_]+]] = graft.reshape {{.*}} -> tensor<8x64xf32>
  // CHECK: %[[TABLE:[a-z0-9_]+]] = graft.permute %[[PACKED]]
  // CHECK: %[[ROWS:[a-z0-9_]+]] = graft.gather %[[TABLE]]
  // CHECK: graft.matmul %[[ROWS]], %[[PACKED]]
  %0 = graft.gather %w[%ids, %columns] : (tensor<64x8xf32>, tensor<2x8xi64>, tensor<2x8xi64>) -> tensor<2x8xf32>
  %1 = graft.permute %w [1, 0] : tensor<64x8xf32> -> tensor<8x64xf32>
  %2 = graft.matmul %0, %1 : (tensor<2x8xf32>, tensor<8x64xf32>) -> tensor<2x64xf32>
  return %2 : tensor<2x64xf32>
}

// A mask is stored with its queries innermost, once for all heads.
// CHECK-LABEL: @mask(
// CHECK-SAME: %[[Q:[^:]+]]:{{[^%]*}}%[[K:[^:]+]]:{{[^%]*}}%[[M:[^:]+]]:
func.func @mask(%q: tensor<2x9x4xf32>, %k: tensor<2x5x4xf32>, %m: tensor<9x5xi1>)
    -> tensor<2x9x4xf32> {
  // CHECK: %[[TURNED:[a-z0-9_]+]] = graft.permute %[[M]] [1, 0]
  // CHECK: graft.materialize %[[TURNED]] : tensor<5x9xi1>
  // CHECK: %[[MASK:[a-z0-9_]+]] = graft.broadcast
  // CHECK: graft.attention %[[Q]], %[[K]], %[[K]], %[[MASK]]
  %0 = graft.broadcast %m : tensor<9x5xi1> -> tensor<2x9x5xi1>
  %1 = graft.attention %q, %k, %k, %0 {scale = 0.5}
      : (tensor<2x9x4xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>, tensor<2x9x5xi1>) -> tensor<2x9x4xf32>
  return %1 : tensor<2x9x4xf32>
}

// In a loop, narrower panels let one tile take all eight rows.
// CHECK-LABEL: @recurrent(
func.func @recurrent(%x: tensor<8x256xf32>, %w: tensor<256x256xf32> {graft.frozen})
    -> tensor<8x256xf32> attributes {graft.symbols = [#graft.symbol<>]} {
  // AVX512: graft.materialize {{.*}} : tensor<8x256x32xf32>
  // AVX2: graft.materialize {{.*}} : tensor<16x256x16xf32>
  %0 = graft.for <s0> below <9> (%x : tensor<8x256xf32>) {
  ^bb0(%h: tensor<8x256xf32>):
    %1 = graft.matmul %h, %w : (tensor<8x256xf32>, tensor<256x256xf32>) -> tensor<8x256xf32>
    graft.yield %1 : tensor<8x256xf32>
  }
  return %0 : tensor<8x256xf32>
}
