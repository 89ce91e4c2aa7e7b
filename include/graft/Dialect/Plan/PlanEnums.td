#ifndef GRAFT_PLAN_ENUMS_TD
#define GRAFT_PLAN_ENUMS_TD

include "mlir/IR/EnumAttr.td"

def Plan_Lifetime : I32Enum<"Lifetime", "how long memory is kept", [
    I32EnumCase<"Scratch", 0, "scratch">,
    I32EnumCase<"Persistent", 1, "persistent">,
    I32EnumCase<"Deferred", 2, "deferred">]> {
  let cppNamespace = "::graft::plan";
}

#endif // GRAFT_PLAN_ENUMS_TD
