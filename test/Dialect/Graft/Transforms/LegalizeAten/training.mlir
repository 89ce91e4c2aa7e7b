// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s --implicit-check-not=graft.aten

!a = tensor<4xf32>
!b = tensor<2x3xf32>

// An operator on lists is that of each element.
// CHECK-LABEL: @foreach(
// CHECK-SAME: %[[A:[^:]+]]:{{[^%]*}}%[[B:[^:]+]]:
func.func @foreach(%a: !a, %b: !b) -> (!a, !b) {
  // CHECK-NEXT: graft.binary mul %[[A]], %[[A]]
  // CHECK-NEXT: graft.binary mul %[[B]], %[[B]]
  %0:2 = graft.aten "aten._foreach_mul.List"(self = [%a, %b], other = [%a, %b]) : (!a, !b, !a, !b) -> (!a, !b)
  return %0#0, %0#1 : !a, !b
}

// A fused step gives the new value of each of its lists.
// CHECK-LABEL: @fused_sgd(
// CHECK-SAME: %[[WEIGHT:[^:]+]]:{{[^%]*}}%[[GRADIENT:[^:]+]]:
func.func @fused_sgd(%w: !a, %g: !a) -> (!a, !a) {
  // CHECK: %[[STEP:.*]] = graft.binary mul %[[GRADIENT]],
  // CHECK: %[[NEW:.*]] = graft.binary sub %[[WEIGHT]], %[[STEP]]
  // CHECK: return %[[NEW]], %[[GRADIENT]]
  %0:2 = graft.aten "aten._fused_sgd.default"(self = [%w], grads = [%g], momentum_buffer_list = [],
      weight_decay = 0.0, momentum = 0.0, lr = 0.5, dampening = 0.0, nesterov = false, maximize = false,
      is_first_step = false) : (!a, !a) -> (!a, !a)
  return %0#0, %0#1 : !a, !a
}

// The gradient of a likelihood compares each class with the target, so that it fuses.
// CHECK-LABEL: @likelihood(
func.func @likelihood(%g: tensor<f32>, %x: !b, %target: tensor<2xi64>) -> !b {
  // CHECK-NOT: graft.scatter
  // CHECK: graft.iota
  // CHECK: graft.compare eq
  // CHECK-NOT: graft.scatter
  %0 = graft.aten "aten.nll_loss_backward.default"(grad_output = %g, self = %x, target = %target,
      reduction = 1, ignore_index = -100, total_weight = %g) : (tensor<f32>, !b, tensor<2xi64>, tensor<f32>) -> !b
  return %0 : !b
}

// A mask is a function of its seed, with one round of Philox for each row.
// CHECK-LABEL: @dropout_mask(
func.func @dropout_mask(%seed: tensor<i64>) -> tensor<5x64xi1> {
  // CHECK: graft.binary philox {{.*}} : tensor<5x1xi64>
  // CHECK: graft.compare ge {{.*}} : tensor<5x64xi32>
  %0 = graft.aten "graft.dropout_mask.default"(seed = %seed, size = [5, 64], p = 0.25)
      : (tensor<i64>) -> tensor<5x64xi1>
  return %0 : tensor<5x64xi1>
}

// The gradient of a slice takes no memory.
// CHECK-LABEL: @slice_gradient(
func.func @slice_gradient(%g: !a) -> tensor<7xf32> {
  // CHECK: graft.concat {{.*}} (tensor<1xf32>, tensor<4xf32>, tensor<2xf32>)
  %0 = graft.full 0.0 : f32 -> tensor<7xf32>
  %1 = graft.aten "aten.slice_scatter.default"(self = %0, src = %g, dim = 0, start = 1, end = 5)
      : (tensor<7xf32>, !a) -> tensor<7xf32>
  return %1 : tensor<7xf32>
}
