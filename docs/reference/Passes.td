// Every pass, for one reference page.

include "graft/Codegen/Passes.td"
include "graft/Conversion/Passes.td"
include "graft/Delegates/Passes.td"
include "graft/Dialect/Graft/Transforms/Passes.td"
include "graft/Dialect/Plan/Passes.td"
include "graft/Tuning/Passes.td"
