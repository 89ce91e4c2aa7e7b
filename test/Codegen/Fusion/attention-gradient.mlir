// RUN: graft-opt %s --graft-form-kernels | FileCheck %s --check-prefix=KEPT
// RUN: graft-opt %s --graft-form-kernels=target=cuda | FileCheck %s --check-prefix=KEPT
// RUN: graft-opt %s --graft-decompose | FileCheck %s --implicit-check-not=graft.attention_gradient

!m = tensor<2x96x32xf32>
!s = tensor<2x96xf32>

// Both targets have a kernel for each gradient, and no tensor of scores.
// KEPT-NOT: tensor<2x96x96xf32>
// KEPT-COUNT-2: graft.attention_gradient
// KEPT-NOT: tensor<2x96x96xf32>
// Its decomposition has three products for the queries, and four for the keys and values.
// CHECK-COUNT-7: graft.matmul
func.func @backward(%q: !m, %k: !m, %v: !m, %g: !m, %sums: !s, %offset: !s) -> (!m, !m, !m) {
  %0 = graft.attention_gradient %q, %k, %v from %g, %sums, %offset {scale = 0.5}
      : (!m, !m, !m, !m, !s, !s) -> !m
  %1:2 = graft.attention_gradient %q, %k, %v from %g, %sums, %offset {scale = 0.5}
      : (!m, !m, !m, !m, !s, !s) -> (!m, !m)
  return %0, %1#0, %1#1 : !m, !m, !m
}
