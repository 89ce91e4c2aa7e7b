// RUN: graft-opt %s --graft-form-kernels="target=cuda arch=sm_80" --graft-emit-gpu | FileCheck %s --check-prefix=TILES
// RUN: graft-opt %s --graft-form-kernels="target=cuda arch=sm_75" --graft-emit-gpu | FileCheck %s --check-prefix=DOTS

// Many rows go to the tensor cores, where there are some for 32 bytes of depth.
// TILES: nvvm.mma.sync {{.*}}mma_type<s8>{{.*}}mma_type<u8>{{.*}}m = 16, n = 8, k = 32
// DOTS: llvm.nvvm.idp4a.s.u
func.func @forward(%a: tensor<12x64xi8>, %b: tensor<8x40xi32>, %offsets: tensor<12x2xi32>,
                   %scales: tensor<2x40xf32>) -> tensor<12x40xf32> {
  %0 = graft.integer_matmul %a, %b, %offsets columns %scales
      : (tensor<12x64xi8>, tensor<8x40xi32>, tensor<12x2xi32>, tensor<2x40xf32>) -> tensor<12x40xf32>
  return %0 : tensor<12x40xf32>
}
