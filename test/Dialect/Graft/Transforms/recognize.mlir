// RUN: graft-opt %s --graft-legalize-aten --graft-recognize | FileCheck %s

!t = tensor<2x4xf32>
!r = tensor<2x1xf32>

// The weight joins the normalization.
// CHECK-LABEL: @rms_norm(
// CHECK-SAME: %[[X:[^:]+]]:{{[^%]*}}%[[W:[^:]+]]:
func.func @rms_norm(%x: !t, %w: tensor<4xf32>) -> !t {
  // CHECK-NEXT: graft.rms_norm %[[X]], %[[W]] {epsilon = 2.500000e-01
  // CHECK-NEXT: return
  %0 = graft.aten "aten.pow.Tensor_Scalar"(self = %x, exponent = 2) : (!t) -> !t
  %1 = graft.aten "aten.mean.dim"(self = %0, dim = [-1]) : (!t) -> !r
  %2 = graft.aten "aten.add.Tensor"(self = %1, other = 0.25) : (!r) -> !r
  %3 = graft.aten "aten.rsqrt.default"(self = %2) : (!r) -> !r
  %4 = graft.aten "aten.mul.Tensor"(self = %x, other = %3) : (!t, !r) -> !t
  %5 = graft.aten "aten.mul.Tensor"(self = %w, other = %4) : (tensor<4xf32>, !t) -> !t
  return %5 : !t
}

// The order of the factors does not matter.
// CHECK-LABEL: @gelu(
func.func @gelu(%x: !t) -> !t {
  // CHECK-NEXT: graft.unary gelu
  // CHECK-NEXT: return
  %0 = graft.aten "aten.div.Tensor"(self = %x, other = 1.4142135623730951) : (!t) -> !t
  %1 = graft.unary erf %0 : !t
  %2 = graft.aten "aten.add.Tensor"(self = %1, other = 1) : (!t) -> !t
  %3 = graft.binary mul %2, %x : !t
  %4 = graft.aten "aten.div.Tensor"(self = %3, other = 2) : (!t) -> !t
  return %4 : !t
}

// Another constant makes another function.
// CHECK-LABEL: @not_gelu(
func.func @not_gelu(%x: !t) -> !t {
  // CHECK: graft.unary erf
  %0 = graft.aten "aten.div.Tensor"(self = %x, other = 1.41) : (!t) -> !t
  %1 = graft.unary erf %0 : !t
  %2 = graft.aten "aten.add.Tensor"(self = %1, other = 1) : (!t) -> !t
  %3 = graft.binary mul %2, %x : !t
  %4 = graft.aten "aten.div.Tensor"(self = %3, other = 2) : (!t) -> !t
  return %4 : !t
}

// A gate must be of the value that it scales, and a claimed op is its delegate's.
// CHECK-LABEL: @silu(
func.func @silu(%x: !t, %y: !t) -> (!t, !t, !t) {
  // CHECK-NEXT: graft.unary silu
  // CHECK-NEXT: graft.unary sigmoid
  // CHECK-NEXT: graft.binary mul
  // CHECK-NEXT: graft.unary sigmoid
  %0 = graft.unary sigmoid %x : !t
  %1 = graft.binary mul %0, %x : !t
  %2 = graft.unary sigmoid %x : !t
  %3 = graft.binary mul %2, %y : !t
  %4 = graft.unary sigmoid %x {graft.claim = "npu"} : !t
  %5 = graft.binary mul %4, %x : !t
  return %1, %3, %5 : !t, !t, !t
}

!q = tensor<3x4xf32>

// Hiding each later key is causal. Hiding a query's own key as well is not.
// CHECK-LABEL: @causal(
func.func @causal(%q: !q) -> (!q, !q) {
  %keys = graft.iota 1 -> tensor<3x3xi64>
  %queries = graft.permute %keys [1, 0] : tensor<3x3xi64> -> tensor<3x3xi64>
  %later = graft.compare gt %keys, %queries : tensor<3x3xi64> -> tensor<3x3xi1>
  %zero = graft.full 0.0 : f32 -> tensor<3x3xf32>
  %hidden = graft.full 0xFF800000 : f32 -> tensor<3x3xf32>
  %bias = graft.select %later, %hidden, %zero : tensor<3x3xi1>, tensor<3x3xf32>
  // CHECK: graft.attention %[[Q:[a-z0-9]+]], %[[Q]], %[[Q]] {causal,
  %0 = graft.attention %q, %q, %q, %bias {scale = 1.0} : (!q, !q, !q, tensor<3x3xf32>) -> !q
  %earlier = graft.compare lt %keys, %queries : tensor<3x3xi64> -> tensor<3x3xi1>
  // CHECK: graft.attention %[[Q]], %[[Q]], %[[Q]], %{{.*}} {scale
  %1 = graft.attention %q, %q, %q, %earlier {scale = 1.0} : (!q, !q, !q, tensor<3x3xi1>) -> !q
  return %0, %1 : !q, !q
}

// Positions may be looked up in a table of them, unless an index could wrap around.
// CHECK-LABEL: @looked_up(
func.func @looked_up(%q: !q) -> (!q, !q) {
  %table = graft.iota 0 -> tensor<3xi64>
  %columns = graft.iota 1 -> tensor<3x3xi64>
  %queries = graft.iota 0 -> tensor<3x3xi64>
  %keys = graft.gather %table[%columns] wrap : (tensor<3xi64>, tensor<3x3xi64>) -> tensor<3x3xi64>
  %visible = graft.compare le %keys, %queries : tensor<3x3xi64> -> tensor<3x3xi1>
  // CHECK: graft.attention %[[Q:[a-z0-9]+]], %[[Q]], %[[Q]] {causal,
  %0 = graft.attention %q, %q, %q, %visible {scale = 1.0} : (!q, !q, !q, tensor<3x3xi1>) -> !q
  %one = graft.full 1 : i64 -> tensor<3x3xi64>
  %before = graft.binary sub %columns, %one : tensor<3x3xi64>
  %wrapped = graft.gather %table[%before] wrap : (tensor<3xi64>, tensor<3x3xi64>) -> tensor<3x3xi64>
  %other = graft.compare lt %wrapped, %queries : tensor<3x3xi64> -> tensor<3x3xi1>
  // CHECK: graft.attention %[[Q]], %[[Q]], %[[Q]], %{{.*}} {scale
  %1 = graft.attention %q, %q, %q, %other {scale = 1.0} : (!q, !q, !q, tensor<3x3xi1>) -> !q
  return %0, %1 : !q, !q
}

// A mask that hides more than the later keys stays, but the attention is causal too.
// CHECK-LABEL: @causal_and_more(
func.func @causal_and_more(%q: !q, %other: tensor<3x3xi1>) -> !q {
  %keys = graft.iota 1 -> tensor<3x3xi64>
  %queries = graft.iota 0 -> tensor<3x3xi64>
  %visible = graft.compare le %keys, %queries : tensor<3x3xi64> -> tensor<3x3xi1>
  // CHECK: %[[MASK:.*]] = graft.binary and
  %both = graft.binary and %other, %visible : tensor<3x3xi1>
  // CHECK: graft.attention {{.*}}, %[[MASK]] {causal,
  %0 = graft.attention %q, %q, %q, %both {scale = 1.0} : (!q, !q, !q, tensor<3x3xi1>) -> !q
  return %0 : !q
}

!h = tensor<6x3x4xf32>

// Heads that repeat next to each other are groups. Heads that take turns are not.
// CHECK-LABEL: @grouped(
// CHECK-SAME: %[[Q:[^:]+]]:{{[^%]*}}%[[K:[^:]+]]:
func.func @grouped(%q: !h, %k: tensor<2x3x4xf32>) -> (!h, !h) {
  %0 = graft.reshape %k : tensor<2x3x4xf32> -> tensor<2x1x3x4xf32>
  %1 = graft.broadcast %0 : tensor<2x1x3x4xf32> -> tensor<2x3x3x4xf32>
  %2 = graft.reshape %1 : tensor<2x3x3x4xf32> -> !h
  // CHECK: graft.attention %[[Q]], %[[K]], %[[K]]
  %3 = graft.attention %q, %2, %2 {scale = 1.0} : (!h, !h, !h) -> !h
  %4 = graft.broadcast %k : tensor<2x3x4xf32> -> tensor<3x2x3x4xf32>
  // CHECK: %[[TURNS:[a-z0-9]+]] = graft.reshape
  %5 = graft.reshape %4 : tensor<3x2x3x4xf32> -> !h
  // CHECK: graft.attention %[[Q]], %[[TURNS]], %[[TURNS]]
  %6 = graft.attention %q, %5, %5 {scale = 1.0} : (!h, !h, !h) -> !h
  return %3, %6 : !h, !h
}
