#ifndef GRAFT_PLAN_PASSES_TD
#define GRAFT_PLAN_PASSES_TD

include "mlir/Pass/PassBase.td"

def AssignSlots : Pass<"plan-assign-slots", "::graft::plan::ProgramOp"> {
  let summary = "Let scratch buffers that are never live together share memory";
  let description = [{
    Each buffer takes the free slot that fits it best at typical sizes. At run
    time a slot is as large as its largest buffer, so any size is right.
  }];
}

#endif // GRAFT_PLAN_PASSES_TD
