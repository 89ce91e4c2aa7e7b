// RUN: graft-opt %s --graft-legalize-aten=random=native | FileCheck %s
// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --check-prefix=EAGER

// A function that draws takes a seed, after its other arguments.
// CHECK-LABEL: @uniform(
// CHECK-SAME: graft.seed
// CHECK-NOT: graft.aten
// CHECK: graft.binary philox
// EAGER-LABEL: @uniform(
// EAGER-NOT: graft.seed
// EAGER: graft.declined = "the option 'random'
func.func @uniform() -> tensor<4xf32> {
  %0 = graft.aten ordered "aten.rand.default"(size = [4]) : () -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
