// RUN: graft-opt %s --graft-legalize-aten | FileCheck %s

// An unknown operator stays.
// CHECK-LABEL: @unknown(
func.func @unknown(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: graft.declined = "Graft has no rule for it"
  %0 = graft.aten "custom.op.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A claimed operator stays, and needs no reason.
// CHECK-LABEL: @claimed(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @claimed(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: graft.aten "aten.exp.default"(self = %[[X]]) {graft.claim = "mine"}
  %0 = graft.aten "aten.exp.default"(self = %x) {graft.claim = "mine"}
      : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// Complex numbers are computed on their parts, which needs a rule of its own.
// CHECK-LABEL: @complex(
func.func @complex(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  // CHECK: graft.declined = "{{.*}}complex
  %0 = graft.aten "aten.acosh.default"(self = %x)
      : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return %0 : tensor<4xcomplex<f32>>
}

// Only PyTorch can read an object.
// CHECK-LABEL: @object(
func.func @object(%x: tensor<4xf32>, %item: !graft.object) -> tensor<4xf32> {
  // CHECK: graft.declined = "it works on a Python value that is known only at run time"
  %0 = graft.aten "aten.mul.Tensor"(self = %x, other = %item)
      : (tensor<4xf32>, !graft.object) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A rule may decline some forms of its operator.
// CHECK-LABEL: @dropout(
func.func @dropout(%q: tensor<3x4xf32>) -> tensor<3x4xf32> {
  // CHECK: graft.declined = "it drops out at random"
  %0 = graft.aten "aten.scaled_dot_product_attention.default"(query = %q, key = %q, value = %q, dropout_p = 0.5)
      : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

// A malformed argument is named.
// CHECK-LABEL: @bad_dimension(
func.func @bad_dimension(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: graft.declined = "'dim' is not a dimension of the tensor"
  %0 = graft.aten "aten._softmax.default"(self = %x, dim = 3)
      : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// A replacement must have the traced type, or none of its ops stay behind.
// CHECK-LABEL: @other_type(
func.func @other_type(%x: tensor<4xf32>) -> tensor<5xf32> {
  // CHECK-NEXT: graft.declined = "it gives tensor<4xf32>, not tensor<5xf32>"
  // CHECK-NEXT: return
  %0 = graft.aten "aten.exp.default"(self = %x) : (tensor<4xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// A replacement must verify.
// CHECK-LABEL: @invalid(
func.func @invalid(%x: tensor<4xf32>) -> tensor<5xf32> {
  // CHECK: graft.declined = "{{.*}}cannot turn 4 elements into 5"
  %0 = graft.aten "aten.view.default"(self = %x, size = [5])
      : (tensor<4xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// A replacement must give every result that is used.
// CHECK-LABEL: @used_result(
func.func @used_result(%table: tensor<9x4xf32>, %i: tensor<3xi64>) -> tensor<3xi64> {
  // CHECK: graft.declined = "its result 1 is used"
  %0, %1 = graft.aten "aten._embedding_bag.default"(weight = %table, indices = %i, offsets = %i)
      : (tensor<9x4xf32>, tensor<3xi64>, tensor<3xi64>) -> (tensor<3x4xf32>, tensor<3xi64>)
  return %1 : tensor<3xi64>
}

// A scatter into storage keeps its tensor's rank.
// CHECK-LABEL: @other_rank(
func.func @other_rank(%x: tensor<6xf32>, %y: tensor<2xf32>) -> tensor<2x3xf32> {
  // CHECK: graft.declined = "it changes the rank"
  %0 = graft.aten "aten.as_strided_scatter.default"(self = %x, src = %y, size = [2], stride = [2],
                                                    self_stride = [1])
      : (tensor<6xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}
