// DEFINE: %{formed} = graft-opt %s --graft-prepare --graft-form-kernels

// Each stage keeps its contract through upstream's passes.
// RUN: %{formed} --canonicalize --cse --graft-verify-stage --graft-choose-schedules --sccp \
// RUN:   --remove-dead-values --graft-verify-stage --graft-emit-cpu --canonicalize --graft-verify-stage \
// RUN:   | FileCheck %s
// CHECK: graft.stage = #graft.stage<emitted>

// A pass that comes too early says what is missing.
// RUN: not graft-opt %s --graft-emit-cpu 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not graft-opt %s --graft-fuse-siblings 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not %{formed} --graft-verify-stage=stage=scheduled 2>&1 | FileCheck %s --check-prefix=UNSCHEDULED
// EARLY: error: 'graft.unary' is in no kernel or region; run graft-form-kernels first
// UNSCHEDULED: error: the kernel 'loop_kernel' has not been scheduled

// So does one that comes too late.
// RUN: not %{formed} --graft-emit-cpu --graft-fuse 2>&1 | FileCheck %s --check-prefix=LATE
// RUN: not %{formed} --graft-emit-cpu --graft-emit-cpu 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: error: graft-{{.*}} must run before the kernels are emitted

// Another kind of target is slow once kernels are formed, and impossible once they are scheduled.
// RUN: %{formed} --graft-emit-gpu 2>&1 | FileCheck %s --check-prefix=FORMED
// RUN: not %{formed} --graft-choose-schedules --graft-emit-gpu 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: %{formed} --graft-choose-schedules | not graft-compile --target=cuda-sim -o %t.graft 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OTHER
// FORMED: warning: the kernels were formed for cpu, not for cuda
// OTHER: error: the kernels are scheduled for cpu, so cannot be compiled for cuda

// Later passes take the recorded architecture.
// RUN: %{formed}='target=cuda arch=sm_90' | graft-compile --emit=ptx -o - | FileCheck %s --check-prefix=ARCH
// ARCH: .target sm_90

func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graft.unary relu %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
