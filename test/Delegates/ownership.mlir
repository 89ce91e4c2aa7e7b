// RUN: graft-opt %s -split-input-file --graft-prepare --mlir-print-debuginfo=false | FileCheck %s

// In `n.add_(step)` the delegate owns `step`, and is passed `n`.
// CHECK: @forward(%[[N:.*]]: tensor<4xf32> {{.*}}"model.n"{{.*}}, %[[STEP:.*]]: tensor<4xf32> {graft.frozen
// CHECK: call @npu_0(%[[N]], %[[STEP]]) {graft.owns = [#graft.path<"model.step">]} :
!t = tensor<4xf32>
func.func @forward(%n: !t {graft.origin = #graft.buffer<"model.n">},
                   %step: !t {graft.origin = #graft.buffer<"model.step">})
    -> (!t {graft.writes = #graft.path<"model.n">})
    attributes {graft.delegates = [#graft.delegate<name = "npu">]} {
  %0 = graft.binary add %n, %step {graft.claim = "npu"} : !t
  return %0 : !t
}

// -----

// A delegate that mutates takes the buffer that it alone uses, but not one that the host reads.
// CHECK: call @npu_0(%{{[^,]*}}, %{{[^,]*}}) {graft.owns = [#graft.path<"model.own">], graft.updates = [#graft.path<"model.own">]}
!t = tensor<4xf32>
func.func @forward(%own: !t {graft.origin = #graft.buffer<"model.own">},
                   %seen: !t {graft.origin = #graft.buffer<"model.seen">})
    -> (!t {graft.writes = #graft.path<"model.own">}, !t {graft.writes = #graft.path<"model.seen">}, !t)
    attributes {graft.delegates = [#graft.delegate<name = "npu", mutates = true>]} {
  %0 = graft.unary exp %own {graft.claim = "npu"} : !t
  %1 = graft.unary exp %seen {graft.claim = "npu"} : !t
  %2 = graft.unary sin %seen : !t
  return %0, %1, %2 : !t, !t, !t
}
