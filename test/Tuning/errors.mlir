// Tuning runs code, so it needs this machine's processor.
// RUN: not graft-opt %s --graft-set-target="target=cpu arch=other" --graft-tune-schedules 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ARCH
// ARCH: error: tuning runs kernels on this machine, whose processor is {{.*}}, so it cannot be done for other

// For CUDA it needs a GPU, which this hides if the machine has one.
// RUN: env CUDA_VISIBLE_DEVICES=-1 not graft-compile %s -o %t --tune --target=cuda 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GPU
// GPU: error: tuning for cuda runs kernels, so it needs an NVIDIA GPU with its driver, but
// RUN: not graft-opt %s --graft-tune-claims=target=cpu 2>&1 | FileCheck %s --check-prefix=CLAIMS
// CLAIMS: error: claims are tuned for cuda and cuda-sim, not for 'cpu'

// The time limit is a positive, finite number.
// RUN: not graft-compile %s -o %t --tune=soon 2>&1 | FileCheck %s --check-prefix=FLAG -DVALUE=soon
// RUN: not graft-compile %s -o %t --tune=0 2>&1 | FileCheck %s --check-prefix=FLAG -DVALUE=0
// RUN: not graft-compile %s -o %t --tune=nan 2>&1 | FileCheck %s --check-prefix=FLAG -DVALUE=nan
// FLAG: error: --tune is '[[VALUE]]', but must be a positive number of seconds
// RUN: not graft-opt %s --graft-tune-schedules=seconds=-1 2>&1 | FileCheck %s --check-prefix=OPTION
// RUN: not graft-opt %s --graft-tune-claims=seconds=0 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: error: the time limit for tuning must be a positive number of seconds

// The kernels must have been formed.
// RUN: not graft-opt %s --graft-tune-schedules 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: error: {{.*}}run graft-form-kernels first

// After graft-choose-schedules, no kernel is left to tune.
// RUN: graft-opt %s --graft-form-kernels --graft-choose-schedules --graft-tune-schedules -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LATE
// LATE: warning: nothing is tuned, since every kernel has a schedule already

func.func @forward(%x: tensor<64xf32>) -> tensor<64xf32> {
  %0 = graft.unary neg %x : tensor<64xf32>
  return %0 : tensor<64xf32>
}
