// RUN: graft-opt %s --split-input-file --graft-form-kernels=target=cuda --graft-choose-schedules | FileCheck %s
// RUN: graft-opt %s --split-input-file --graft-form-kernels | FileCheck %s --check-prefix=CPU

// A product moves into the scatter that stores it with the halves of each head exchanged. A team
// takes the two rows that change places.
// CHECK-LABEL: func.func @exchanged(
// CHECK-NEXT: graft.launch @scatter_{{.*}} into %arg0
// CHECK-NEXT: return
// CHECK: #schedule.gpu_rows<{{.*}} group = 2, stride = 4>
// CPU-LABEL: func.func @exchanged(
// CPU-COUNT-2: graft.launch
!heads = tensor<3x8xf32>
!half = tensor<3x4xf32>
!cache = tensor<100xf32>
func.func @exchanged(%cache: !cache {graft.origin = #graft.buffer<"m.cache">}, %x: tensor<1x64xf32>,
                     %w: tensor<24x64xf32>, %slots: tensor<3x8xi64>)
    -> (!cache {graft.writes = #graft.path<"m.cache">}) {
  %0 = graft.linear %x, %w : (tensor<1x64xf32>, tensor<24x64xf32>) -> tensor<1x24xf32>
  %1 = graft.reshape %0 : tensor<1x24xf32> -> !heads
  %2 = graft.slice %1 dim 1 from <0> by 1 : !heads -> !half
  %3 = graft.slice %1 dim 1 from <4> by 1 : !heads -> !half
  %4 = graft.concat %3, %2 dim 1 : (!half, !half) -> !heads
  %5 = graft.binary add %1, %4 : !heads
  %6 = graft.scatter %5 into %cache[%slots] : (!heads, !cache, tensor<3x8xi64>) -> !cache
  return %6 : !cache
}

// -----

// Each row would be reduced twice, since no small group holds all that read it.
// CHECK-LABEL: func.func @shifted(
// CHECK-COUNT-2: graft.launch
!row = tensor<1x100xf32>
func.func @shifted(%x: tensor<1x64xf32>, %w: tensor<100x64xf32>) -> !row {
  %0 = graft.linear %x, %w : (tensor<1x64xf32>, tensor<100x64xf32>) -> !row
  %1 = graft.slice %0 dim 1 from <1> by 1 : !row -> tensor<1x99xf32>
  %2 = graft.slice %0 dim 1 from <0> by 1 : !row -> tensor<1x1xf32>
  %3 = graft.concat %1, %2 dim 1 : (tensor<1x99xf32>, tensor<1x1xf32>) -> !row
  %4 = graft.binary add %0, %3 : !row
  return %4 : !row
}
