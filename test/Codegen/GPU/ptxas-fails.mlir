// A failure of ptxas gives its words, and a command whose input is kept.
// RUN: rm -rf %t && mkdir -p %t/bin %t/nvvm/libdevice && touch %t/nvvm/libdevice/libdevice.10.bc
// RUN: printf '#!/bin/sh\necho out of luck; exit 1\n' > %t/bin/ptxas && chmod +x %t/bin/ptxas
// RUN: env TMPDIR=%t not graft-opt %s --graft-assemble-cuda=toolkit={%t} 2>&1 | FileCheck %s
// RUN: ls %t/*.ptx

// CHECK: error: ptxas failed; to repeat that, run '{{.*}}ptxas{{"?}} -v -arch sm_80 {{.*}}.ptx
// CHECK-NEXT: out of luck
gpu.module @kernels {
}
