#ifndef GRAFT_CONVERSION_PASSES_TD
#define GRAFT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertGraftToLinalg
    : Pass<"convert-graft-to-linalg", "::mlir::func::FuncOp"> {
  let summary = "Lower the ops that compute to `linalg.generic`";
  let description = [{
    Views stay, since an indexing map cannot hold a symbolic size, and so do
    convolution, pooling, attention, scatters, scans and sorts, which the
    emitters take as they are. Every reduction gets a single reduced dimension.
    Run `graft-decompose` first.
  }];
  let dependentDialects = [
    "::graft::GraftDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"];
}

def ConvertGraftToPlan : Pass<"convert-graft-to-plan", "::mlir::ModuleOp"> {
  let summary = "Turn the entry point into steps over buffers";
  let description = [{
    Expects only launches of emitted kernels and calls of delegates. A launch
    that depends on frozen inputs alone moves to the initializer.
  }];
  let dependentDialects = ["::graft::GraftDialect", "::graft::plan::PlanDialect"];
}

#endif // GRAFT_CONVERSION_PASSES_TD
