// RUN: graft-compile %s --target=cuda --emit=ptx -o - | FileCheck %s \
// RUN:   --implicit-check-not=approx --implicit-check-not=atom. --implicit-check-not=" red."

// A square root is correctly rounded, and a deterministic scatter adds with no atomics.
// CHECK-DAG: sqrt.rn.f32
// CHECK-DAG: add.rn.f32
func.func @forward(%x: tensor<4xf32>, %at: tensor<9xi64>, %y: tensor<9xf32>) -> tensor<4xf32>
    attributes {graft.deterministic} {
  %0 = graft.unary sqrt %y : tensor<9xf32>
  %1 = graft.scatter %0 into %x[%at] with add
      : (tensor<9xf32>, tensor<4xf32>, tensor<9xi64>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
