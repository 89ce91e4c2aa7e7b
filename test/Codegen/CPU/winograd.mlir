// REQUIRES: x86
// RUN: graft-opt %s --graft-use-channels-last --graft-use-winograd | FileCheck %s
// RUN: graft-opt %s --graft-form-kernels=target=cuda | FileCheck %s --check-prefix=GPU
// RUN: graft-opt %s --graft-form-kernels=arch=x86-64-v3 --graft-choose-schedules -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=SCHEDULE
// RUN: sed 's/cpu_winograd<[^>]*>/cpu_serial/' %t | not graft-opt --graft-emit-cpu 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED

// The tile follows the size of the image. The padding is the convolution's own again.
!w = tensor<256x256x3x3xf32>
!large = tensor<1x256x28x28xf32>
!small = tensor<1x256x7x7xf32>
!tiny = tensor<1x256x2x2xf32>
func.func @forward(%large: !large, %small: !small, %tiny: !tiny, %w: !w {graft.frozen}, %varying: !w)
    -> (!large, !small, !tiny, !small, !large) {
  // CHECK: channels_last_convolution {{.*}} padding = array<i64: 1, 1>, {{.*}} winograd = 4 {{.*}} (tensor<1x28x28x256xf32>, tensor<9216x256xf32>)
  %0 = graft.convolution %large, %w {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!large, !w) -> !large
  // CHECK: channels_last_convolution {{.*}} winograd = 2 {{.*}} tensor<4096x256xf32>)
  %1 = graft.convolution %small, %w {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!small, !w) -> !small
  // CHECK-NOT: winograd =
  %2 = graft.convolution %tiny, %w {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!tiny, !w) -> !tiny
  // Weights that change are transformed on each call, which only a large image pays for.
  %few = graft.convolution %small, %varying {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!small, !w) -> !small
  // CHECK: winograd = 4 {{.*}} (tensor<1x28x28x256xf32>, tensor<9216x256xf32>)
  %3 = graft.convolution %large, %varying {stride = array<i64: 1, 1>, padding = array<i64: 1, 1>,
      dilation = array<i64: 1, 1>, groups = 1} : (!large, !w) -> !large
  return %0, %1, %2, %few, %3 : !large, !small, !tiny, !small, !large
}
// GPU-NOT: winograd =
// SCHEDULE-COUNT-3: #schedule.cpu_winograd<
// REFUSED: cannot have the schedule #schedule.cpu_serial: it is not for a convolution kernel
