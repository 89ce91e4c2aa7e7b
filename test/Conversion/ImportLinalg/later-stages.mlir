// What Graft's later stages have made of a program stays as it is.
// RUN: graft-opt %s --graft-prepare --graft-form-kernels -o %t
// RUN: graft-opt %t -o %t.before && graft-opt %t --graft-import-linalg | diff %t.before -
// RUN: graft-opt %s --graft-prepare --convert-graft-to-linalg -o %t
// RUN: graft-opt %t -o %t.before && graft-opt %t --graft-import-linalg | diff %t.before -

// So does a generic with ops of Graft's in a program that has not been prepared.
// RUN: graft-opt %s --convert-graft-to-linalg --graft-import-linalg | FileCheck %s
// CHECK: %[[EMPTY:.*]] = tensor.empty
// CHECK: %[[PICKED:.*]] = linalg.generic {{.*}} outs(%[[EMPTY]]
// CHECK: graft.checked_index
// CHECK: graft.reduce add %[[PICKED]]
func.func @forward(%x: tensor<9xf32>, %at: tensor<4xi64>) -> tensor<f32> {
  %0 = graft.gather %x[%at] : (tensor<9xf32>, tensor<4xi64>) -> tensor<4xf32>
  %1 = graft.reduce add %0 [0] : tensor<4xf32> -> tensor<f32>
  return %1 : tensor<f32>
}
