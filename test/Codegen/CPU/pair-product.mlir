// REQUIRES: x86
// RUN: graft-compile %s --arch=cooperlake --emit=object -o - | llvm-objdump -d - | FileCheck %s --check-prefix=PAIRS
// RUN: graft-compile %s --arch=x86-64-v4 --emit=object -o - | llvm-objdump -d - | FileCheck %s --implicit-check-not=vdpbf16ps

// A product of bf16 uses the processor's instruction for it, where there is one, also in a padded panel.
// PAIRS: vdpbf16ps
// CHECK: vfmadd
func.func @forward(%w: tensor<70x32xbf16> {graft.origin = #graft.parameter<"model.weight">},
                   %x: tensor<12x32xbf16>) -> tensor<12x70xbf16> {
  %0 = graft.linear %x, %w : (tensor<12x32xbf16>, tensor<70x32xbf16>) -> tensor<12x70xbf16>
  return %0 : tensor<12x70xbf16>
}
