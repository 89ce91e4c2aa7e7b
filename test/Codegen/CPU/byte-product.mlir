// REQUIRES: x86
// RUN: graft-compile %s --arch=cascadelake --emit=object -o - | llvm-objdump -d - | FileCheck %s --check-prefix=WIDE
// RUN: graft-compile %s --arch=alderlake --emit=object -o - | llvm-objdump -d - | FileCheck %s --check-prefix=NARROW
// RUN: graft-compile %s --arch=x86-64-v3 --emit=object -o - | llvm-objdump -d - | FileCheck %s --implicit-check-not=vpdpbusd

// An integer product uses the processor's instruction for bytes, or else that for pairs of i16.
// WIDE: vpdpbusd {{.*}}zmm
// NARROW: vpdpbusd {{.*}}ymm
// CHECK: vpmaddwd
func.func @forward(%a: tensor<12x64xi8>, %b: tensor<8x40xi32>, %offsets: tensor<12x2xi32>,
                   %scales: tensor<2x40xf32>) -> tensor<12x40xf32> {
  %0 = graft.integer_matmul %a, %b, %offsets columns %scales
      : (tensor<12x64xi8>, tensor<8x40xi32>, tensor<12x2xi32>, tensor<2x40xf32>) -> tensor<12x40xf32>
  return %0 : tensor<12x40xf32>
}
