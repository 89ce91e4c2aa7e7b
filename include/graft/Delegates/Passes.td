#ifndef GRAFT_DELEGATES_PASSES_TD
#define GRAFT_DELEGATES_PASSES_TD

include "mlir/Pass/PassBase.td"

def Claim : Pass<"graft-claim", "::mlir::ModuleOp"> {
  let summary = "Give each op to the first delegate that accepts it";
  let description = [{
    The delegates are those in `graft.delegates`. A Python delegate's verdicts
    are already on the imported `graft.aten` ops. The other ops are legalized
    and offered to the native delegates. If a region is too small, or its
    delegate cannot serialize it, its claims are released and the process
    repeats.

    For example, `graft-opt --graft-claim` takes

    ```mlir
    !t = tensor<4xf32>
    func.func @forward(%x: !t) -> !t
        attributes {graft.delegates = [#graft.delegate<name = "npu">]} {
      %0 = graft.aten "aten.exp.default"(self = %x) {graft.verdicts = {npu}} : (!t) -> !t
      %1 = graft.aten "aten.tanh.default"(self = %0)
          {graft.verdicts = {npu = "no such unit"}} : (!t) -> !t
      return %1 : !t
    }
    ```

    and gives

    ```mlir
    %0 = graft.aten "aten.exp.default"(self = %x) {graft.claim = "npu", ...} : ...
    %1 = graft.unary tanh %0 {... graft.verdicts = {npu = "no such unit"}} : tensor<4xf32>
    ```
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
    Run it after `graft-outline-delegates`. The byte counts are for typical
    sizes.

    For example, `graft-opt --graft-prepare --graft-explain` takes

    ```mlir
    !t = tensor<4xf32>
    func.func @forward(%x: !t) -> !t
        attributes {graft.delegates = [#graft.delegate<name = "npu">]} {
      %0 = graft.aten "aten.exp.default"(self = %x) {graft.verdicts = {npu}} : (!t) -> !t
      %1 = graft.aten "aten.tanh.default"(self = %0)
          {graft.verdicts = {npu = "no such unit"}} : (!t) -> !t
      return %1 : !t
    }
    ```

    and gives

    ```text
    region 0: npu, 1 ops, owns 0 bytes, takes 16, gives 16
    outside any module
      aten.exp.default -> npu, region 0
      tanh -> graft; not npu: no such unit
    ```
  }];
  let options = [
    Option<"format", "format", "std::string", "\"text\"",
           "'text' or 'json' to print, or 'attach' to keep both for the artifact">];
  let dependentDialects = ["::graft::GraftDialect"];
}

#endif // GRAFT_DELEGATES_PASSES_TD
