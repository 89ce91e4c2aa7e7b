// RUN: not graft-opt %s --graft-assemble-cuda 2>&1 | FileCheck %s --check-prefix=ORDER
// RUN: not graft-opt %s --graft-link-simulated 2>&1 | FileCheck %s --check-prefix=ORDER
// RUN: not graft-opt %s --graft-emit-gpu --graft-assemble-cuda=arch=sm_35 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ARCH
// RUN: not graft-opt %s --graft-emit-gpu --graft-assemble-cuda=toolkit={%t.missing} 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TOOLKIT

// Assembling needs emitted kernels, a supported architecture and a toolkit.
// ORDER: error: expected the output of graft-emit-gpu
// ARCH: error: 'sm_35' is no supported GPU architecture; those are sm_75
// TOOLKIT: error: compiling for CUDA needs ptxas and libdevice
func.func @f() {
  return
}
