// RUN: graft-opt %s --graft-outline-delegates --split-input-file | FileCheck %s

// A region becomes a private function of the values that it uses, and its delegate owns the frozen ones.
// CHECK-LABEL: @forward(
// CHECK-SAME: %[[W:[^:]+]]:{{[^%]*}}%[[X:[^:]+]]:
func.func @forward(%w: tensor<4xf32> {graft.frozen}, %x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK-NEXT: %[[Y:[a-z0-9_]+]] = call @[[REGION:mine_[0-9]+]](%[[X]], %[[W]]) {graft.owns = [#graft.path<"arg0">]}
  // CHECK-NEXT: return %[[Y]]
  %0 = graft.delegate "mine" -> tensor<4xf32> {
    %1 = graft.binary sub %x, %w : tensor<4xf32>
    graft.yield %1 : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}
// CHECK: func.func private @[[REGION]](%[[LHS:[a-z0-9_]+]]: tensor<4xf32> loc
// CHECK-SAME: %[[RHS:[a-z0-9_]+]]: tensor<4xf32>
// CHECK-SAME: attributes {graft.delegate = "mine"}
// CHECK-NEXT: %[[DIFFERENCE:[a-z0-9_]+]] = graft.binary sub %[[LHS]], %[[RHS]]
// CHECK-NEXT: return %[[DIFFERENCE]]

// -----

// A region's name avoids those that are taken.
// CHECK-LABEL: @pytorch_0(
func.func @pytorch_0() {
  // CHECK: call @[[REGION:pytorch_0_[0-9]+]]()
  graft.delegate "pytorch" {
    graft.aten ordered "aten.rand.default"() : () -> ()
    graft.yield
  }
  return
}
// CHECK: func.func private @[[REGION]]()
