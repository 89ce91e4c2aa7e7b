#ifndef GRAFT_CONVERSION_PASSES_TD
#define GRAFT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertGraftToLinalg
    : Pass<"convert-graft-to-linalg", "::mlir::func::FuncOp"> {
  let summary = "Lower the ops that compute to `linalg.generic`";
  let description = [{
    Views stay, since an indexing map cannot hold a symbolic size. So do
    convolution, pooling, attention, scatters, scans and sorts, which the
    emitters take as they are. Every reduction gets a single reduced dimension.
    Run `graft-decompose` first.

    For example, `graft-opt --convert-graft-to-linalg` takes

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.unary neg %x : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    %empty = tensor.empty() : tensor<4xf32>
    %0 = linalg.generic {... iterator_types = ["parallel"]}
        ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %negated = arith.negf %in : f32
      linalg.yield %negated : f32
    } -> tensor<4xf32>
    ```
  }];
  let dependentDialects = [
    "::graft::GraftDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"];
}

def ConvertGraftToPlan : Pass<"convert-graft-to-plan", "::mlir::ModuleOp"> {
  let summary = "Turn the entry point into steps over buffers";
  let description = [{
    The entry point must hold only launches of emitted kernels and calls of
    delegates. A launch that depends only on frozen inputs moves to the
    initializer, so it runs once.

    For example,
    `graft-opt --graft-prepare --graft-form-kernels --graft-emit-cpu --convert-graft-to-plan`
    takes

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.origin = #graft.parameter<"net.w">},
                       %x: tensor<4xf32> {graft.origin = #graft.argument<"x">}) -> tensor<4xf32> {
      %0 = graft.unary exp %w : tensor<4xf32>
      %1 = graft.materialize %0 : tensor<4xf32>
      %2 = graft.binary add %1, %x : tensor<4xf32>
      return %2 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    plan.program {
      %w = plan.input "net.w" frozen : <tensor<4xf32>>
      %x = plan.input "x" : <tensor<4xf32>>
      %y = plan.output : <tensor<4xf32>>
      %folded = plan.alloc persistent : <tensor<4xf32>>
      plan.initializer {
        plan.launch "loop_kernel"(%w) -> %folded ...
      }
      plan.launch "loop_kernel_0"(%folded, %x) -> %y ...
    }
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect", "::graft::plan::PlanDialect"];
}

#endif // GRAFT_CONVERSION_PASSES_TD
