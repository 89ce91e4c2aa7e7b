// RUN: not graft-opt %s --graft-pack-for-cpu=arch=abacus 2>&1 | FileCheck %s
// RUN: not graft-opt %s --graft-emit-cpu=arch=abacus 2>&1 | FileCheck %s
// RUN: not graft-opt %s --graft-link-cpu 2>&1 | FileCheck %s --check-prefix=ORDER

// The processor must be known, and kernels are emitted before they are linked.
// CHECK: error: 'abacus' is no {{.*}} processor that LLVM knows
// ORDER: error: expected the output of graft-emit-cpu
func.func @f() {
  return
}
