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
    "::mlir::complex::ComplexDialect",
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

def ExportLinalg : Pass<"graft-export-linalg", "::mlir::ModuleOp"> {
  let summary = "Rewrite programs in upstream's dialects alone";
  let description = [{
    Takes programs as they are imported or prepared, and leaves `func`,
    `linalg`, `tensor`, `arith`, `math` and `scf`. An op becomes a named one
    where linalg has a name for it. Dynamic sizes are computed from those of the
    arguments. Paths become `source.*` attributes and named locations.

    The result cannot fail: `graft.check` is dropped with a warning, a gather
    clamps its indices, and a scatter skips those out of range. An operator that
    only PyTorch can run is an error.

    For example, `graft-opt --graft-export-linalg` takes

    ```mlir
    func.func @forward(%w: tensor<3x2xf32> {graft.origin = #graft.parameter<"net.w">},
                       %x: tensor<4x3xf32>) -> tensor<4x2xf32> {
      %0 = graft.matmul %x, %w : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
      return %0 : tensor<4x2xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%w: tensor<3x2xf32> {source.keys = ["w"], source.kind = "parameter",
                                            source.paths = ["net.w"]},
                       %x: tensor<4x3xf32> ...
      %zeros = linalg.fill ...
      %0 = linalg.matmul ins(%x, %w : tensor<4x3xf32>, tensor<3x2xf32>)
                         outs(%zeros : tensor<4x2xf32>)
    ```
  }];
  let options = [
    Option<"state", "state", "std::string", [{"arguments"}],
           "Where written state lives: in 'arguments' and results, or in "
           "'globals' of ml_program">];
  let dependentDialects = [
    "::graft::GraftDialect", "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::ml_program::MLProgramDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def ImportLinalg : Pass<"graft-import-linalg", "::mlir::ModuleOp"> {
  let summary = "Turn linalg on tensors into typed ops";
  let description = [{
    Takes the structured ops, `linalg.softmax`, the ops of `tensor` that move
    elements, and `arith.constant` of a tensor, alone or beside Graft's own ops.
    A splat becomes `graft.full`, and any other literal a constant input with a
    `graft.value`. Each `?` of an argument becomes a symbol, and two become one
    where an op needs them equal. The `source.*` attributes that
    `graft-export-linalg` writes become origins again.

    A prepared program is left alone, and so is a `linalg.generic` that holds
    ops of Graft's.

    For example, `graft-opt --graft-import-linalg` takes

    ```mlir
    func.func @forward(%x: tensor<4x3xf32>, %w: tensor<3x2xf32>) -> tensor<4x2xf32> {
      %zeros = arith.constant dense<0.0> : tensor<4x2xf32>
      %0 = linalg.matmul ins(%x, %w : tensor<4x3xf32>, tensor<3x2xf32>)
                         outs(%zeros : tensor<4x2xf32>) -> tensor<4x2xf32>
      return %0 : tensor<4x2xf32>
    }
    ```

    and gives

    ```mlir
    %0 = graft.matmul %x, %w : (tensor<4x3xf32>, tensor<3x2xf32>) -> tensor<4x2xf32>
    return %0
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect", "::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"];
}

#endif // GRAFT_CONVERSION_PASSES_TD
