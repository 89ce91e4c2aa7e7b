#ifndef GRAFT_PLAN_PASSES_TD
#define GRAFT_PLAN_PASSES_TD

include "mlir/Pass/PassBase.td"

def AssignSlots : Pass<"plan-assign-slots", "::graft::plan::ProgramOp"> {
  let summary = "Let scratch buffers that are never live together share memory";
  let description = [{
    Each buffer takes the free slot that fits it best at typical sizes. At run
    time a slot is as large as its largest buffer, so the assignment is correct
    for any sizes.

    For example, `graft-opt --plan-assign-slots` takes

    ```mlir
    !buffer = !plan.buffer<tensor<4xf32>>
    plan.program {
      %a = plan.alloc scratch : !buffer
      %b = plan.alloc scratch : !buffer
      %c = plan.alloc scratch : !buffer
      plan.call "npu"(%a) <> -> (%b) {payload = ""} : (!buffer) -> (!buffer)
      plan.call "npu"(%b) <> -> (%c) {payload = ""} : (!buffer) -> (!buffer)
    } {guards = [], reported = #graft.sizes<>, signature = "", symbols = []}
    ```

    and gives

    ```mlir
    %a = plan.alloc scratch slot 0 : <tensor<4xf32>>
    %b = plan.alloc scratch slot 1 : <tensor<4xf32>>
    %c = plan.alloc scratch slot 0 : <tensor<4xf32>>
    ```
  }];
}

#endif // GRAFT_PLAN_PASSES_TD
