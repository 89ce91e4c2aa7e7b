#ifndef GRAFT_DELEGATES_PASSES_TD
#define GRAFT_DELEGATES_PASSES_TD

include "mlir/Pass/PassBase.td"

def Claim : Pass<"graft-claim", "::mlir::ModuleOp"> {
  let summary = "Give each op to the first delegate that will take it";
  let description = [{
    The delegates are those of `graft.delegates`. A Python delegate's verdicts
    are on the `graft.aten` ops as imported. The other ops are legalized and
    offered to the native delegates. The claims of a region that is too small, or
    that its delegate cannot serialize, are released, and all this repeats.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"",
           "What native delegates are told that the program is compiled for">,
    ListOption<"quantize", "quantize", "std::string",
               "Weights to quantize first, as for graft-quantize">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Explain : Pass<"graft-explain", "::mlir::ModuleOp"> {
  let summary = "Report which ops went where, and why";
  let description = [{
    Run it after `graft-outline-delegates`. Bytes are for typical sizes.
  }];
  let options = [
    Option<"format", "format", "std::string", "\"text\"",
           "'text' or 'json' to print, or 'attach' to keep both for the artifact">];
  let dependentDialects = ["::graft::GraftDialect"];
}

#endif // GRAFT_DELEGATES_PASSES_TD
