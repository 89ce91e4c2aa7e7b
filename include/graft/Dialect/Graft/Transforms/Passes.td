#ifndef GRAFT_TRANSFORMS_PASSES_TD
#define GRAFT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def MergePaths : Pass<"graft-merge-paths", "::mlir::ModuleOp"> {
  let summary = "Make one function with branches of a model's traced paths";
  let description = [{
    The functions with the same `graft.path_of` become one public function of
    that name. They take the same arguments, and their `graft.decide`s must cover
    both arms of every branch. The first gives the attributes of the arguments
    and of the function; a call must meet the guards of all.

    What precedes a branch is computed once. So is what follows it, where the ops
    of both arms come from the same source line and module, unless they read
    different weights. Effects keep their order on each path. An input that any
    path writes is written. A `graft.raise` becomes a `graft.check`, which is
    `late` if its path writes. A result stays an alias only if it is the same one
    on every path.

    For example, `graft-opt --graft-merge-paths` takes

    ```mlir
    func.func private @yes(%c: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32>
        attributes {graft.path_of = "forward"} {
      graft.decide %c is true
      %0 = graft.unary neg %x : tensor<4xf32> loc("m.py":3:0)
      %1 = graft.unary exp %0 : tensor<4xf32> loc("m.py":4:0)
      return %1 : tensor<4xf32>
    }
    func.func private @no(%c: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32>
        attributes {graft.path_of = "forward"} {
      graft.decide %c is false
      %0 = graft.unary exp %x : tensor<4xf32> loc("m.py":4:0)
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%c: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.if %c -> tensor<4xf32> {
        %negated = graft.unary neg %x : tensor<4xf32>
        graft.yield %negated : tensor<4xf32>
      } else {
        graft.yield %x : tensor<4xf32>
      }
      %1 = graft.unary exp %0 : tensor<4xf32>
      return %1 : tensor<4xf32>
    }
    ```
  }];
  let statistics = [Statistic<"numPaths", "paths", "Paths merged">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def LegalizeAten : Pass<"graft-legalize-aten", "::mlir::func::FuncOp"> {
  let summary = "Turn PyTorch operators into typed ops";
  let description = [{
    Broadcasting and type promotion become explicit ops. An operator that has no
    typed form stays a `graft.aten`, with the reason in `graft.declined`. An
    operator with a `graft.claim` also stays.

    A size that depends on data is counted by typed ops, and bound by a
    `graft.read_size`. Complex numbers become pairs of real ones. A function that
    draws `native` random numbers gains a last argument, with `graft.seed`.

    For example, `graft-opt --graft-legalize-aten` takes

    ```mlir
    func.func @forward(%x: tensor<2x4xf32>, %y: tensor<4xi64>) -> tensor<2x4xf32> {
      %0 = graft.aten "aten.add.Tensor"(self = %x, other = %y)
          : (tensor<2x4xf32>, tensor<4xi64>) -> tensor<2x4xf32>
      return %0 : tensor<2x4xf32>
    }
    ```

    and gives

    ```mlir
    %floats = graft.cast %y : tensor<4xi64> -> tensor<4xf32>
    %rows = graft.broadcast %floats : tensor<4xf32> -> tensor<2x4xf32>
    %sum = graft.binary add %x, %rows : tensor<2x4xf32>
    ```
  }];
  let options = [
    Option<"fallback", "fallback", "bool", "true",
           "Leave such ops to PyTorch instead of reporting an error">,
    Option<"random", "random", "std::string", "",
           "`eager` leaves random operators to PyTorch, and `native` compiles "
           "them. The default is the first with `fallback`, else the second">];
  let statistics = [
    Statistic<"numLegalized", "legalized", "Operators made typed ops">,
    Statistic<"numDeclined", "declined", "Operators left to PyTorch">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Recognize : Pass<"graft-recognize", "::mlir::func::FuncOp"> {
  let summary = "Replace formulas that a model spells out with composite ops";
  let description = [{
    The pass finds RMS normalization, GELU, SiLU, causal masks, and the repeated
    keys and values of grouped-query attention. It matches what the ops compute,
    so the order of factors and the choice of views do not matter. It leaves
    claimed ops alone, and any formula that rounds an intermediate value to a
    half type.

    Two f32 products with a softmax between them become `graft.attention`, if a
    mask is added to the scores, there may be more than 128 keys, and nothing else
    reads the scores.

    A linear layer whose frozen weight is dequantized from int8, group by group,
    becomes a `graft.integer_matmul` if its input is dequantized too. So does one
    of up to four rows of floats, if the weight is clamped to 4 bits.

    For example, `graft-opt --graft-recognize` takes

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.unary sigmoid %x : tensor<4xf32>
      %1 = graft.binary mul %x, %0 : tensor<4xf32>
      return %1 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.unary silu %x : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```
  }];
  let statistics = [
    Statistic<"numRecognized", "recognized", "Formulas and masks replaced">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Quantize : Pass<"graft-quantize", "::mlir::ModuleOp"> {
  let summary = "Store the weights of chosen modules as integers";
  let description = [{
    It takes the frozen matrices of linear layers, matmuls and embeddings.

    With `int8`, each output channel, or row of an embedding, is scaled so that
    its greatest magnitude is 127. Activations and accumulators keep their type.

    With `w8a8` and `int4`, a product becomes a `graft.integer_matmul`, whose
    activations are rounded to int8 group by group. `w8a8` has a scale for each
    output channel, and also takes convolutions of one group. `int4` has a scale
    for each 32 weights. Layers that read the same input become one product.

    The experts of a `graft.grouped_matmul` are stored with 8 or 4 bits likewise,
    but their activations stay floats.

    The ops that quantize depend only on frozen inputs, so they run once, in the
    initializer. A tied weight is quantized once. A weight that the program
    writes is not frozen, so it is never quantized. A quantized input is tagged
    `graft.quantized`. Each selector must match in some entry point, and gets a
    warning if it reaches no weight.

    For example, `graft-opt --graft-quantize=modules=**=int8` takes

    ```mlir
    #net = #graft.module<"net", "Linear">
    func.func @forward(%w: tensor<8x4xf32> {graft.frozen}, %x: tensor<2x4xf32>)
        -> tensor<2x8xf32> attributes {graft.modules = [#net]} {
      %0 = graft.linear %x, %w : (tensor<2x4xf32>, tensor<8x4xf32>) -> tensor<2x8xf32>
          loc(fused<#net>["net.py":7:0])
      return %0 : tensor<2x8xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%w: tensor<8x4xf32> {graft.frozen, graft.quantized}, %x: ...) ... {
      ...
      %stored = graft.materialize %rounded : tensor<8x4xi8>
      ...
      %bytes = graft.permute %stored [1, 0] : tensor<8x4xi8> -> tensor<4x8xi8>
      %floats = graft.cast %bytes : tensor<4x8xi8> -> tensor<4x8xf32>
      %product = graft.matmul %x, %floats : ...
      %factors = graft.broadcast %scales : tensor<8xf32> -> tensor<2x8xf32>
      %y = graft.binary mul %product, %factors : tensor<2x8xf32>
      return %y : tensor<2x8xf32>
    }
    ```
  }];
  let options = [
    ListOption<"modules", "modules", "std::string",
               "SELECTOR=SCHEME: int8, w8a8, int4, or none for an exception">];
  let statistics = [
    Statistic<"numQuantized", "quantized", "Ops that read quantized weights">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def FilterArguments : Pass<"graft-filter-arguments", "::mlir::ModuleOp"> {
  let summary = "Keep only the arguments and results that run-time code needs";
  let description = [{
    The pass removes arguments that are guarded constants, sizes that a tensor
    supplies, or unused. It removes results that are constants, sizes or
    aliases. The function's `graft.convention` records each decision, and its
    callers are updated.

    For example, `graft-opt --graft-filter-arguments` takes

    ```mlir
    func.func @forward(%unused: tensor<8xf32>, %x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.unary neg %x : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%x: tensor<4xf32> {graft.origin = #graft.argument<"arg1">})
        -> tensor<4xf32> attributes {graft.convention = #graft.convention<
            [<dropped #graft.argument<"arg0">>, <tensor #graft.argument<"arg1"> at 0>]
            -> [<computed at 0>]>} {
      ...
    }
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def TagStaticMemory : Pass<"graft-tag-static-memory", "::mlir::func::FuncOp"> {
  let summary = "Tag the inputs whose address is not expected to change";
  let description = [{
    Every parameter, buffer and constant becomes `graft.static`, whether or not
    the program writes it.

    For example, `graft-opt --graft-tag-static-memory` takes

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.origin = #graft.parameter<"net.w">},
                       %x: tensor<4xf32> {graft.origin = #graft.argument<"x">}) {
      return
    }
    ```

    and gives

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.origin = #graft.parameter<"net.w">, graft.static},
                       %x: tensor<4xf32> {graft.origin = #graft.argument<"x">}) {
      return
    }
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def TagConstants : Pass<"graft-tag-constants", "::mlir::ModuleOp"> {
  let summary = "Tag the inputs whose contents may be folded or packed";
  let description = [{
    A parameter, buffer or constant becomes `graft.frozen` unless a result of
    any entry point writes it.

    For example, `graft-opt --graft-tag-constants` takes

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.origin = #graft.parameter<"net.w">},
                       %cache: tensor<4xf32> {graft.origin = #graft.buffer<"net.cache">})
        -> (tensor<4xf32> {graft.writes = #graft.path<"net.cache">}) {
      %0 = graft.binary add %cache, %w : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.frozen, graft.origin = #graft.parameter<"net.w">},
                       %cache: tensor<4xf32> {graft.origin = #graft.buffer<"net.cache">})
        ...
    ```
  }];
  let options = [
    Option<"freeze", "freeze", "bool", "true",
           "Whether only the program itself changes its state between calls">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Partition : Pass<"graft-partition", "::mlir::func::FuncOp"> {
  let summary = "Group claimed ops into delegate regions";
  let description = [{
    An op belongs to the delegate in its `graft.claim`, and PyTorch claims every
    other `graft.aten`. An op's level is the highest level among its producers,
    plus one across an edge that leaves a delegate. Ops with the same level and
    delegate form a region, so there is no cycle between regions.

    Ops with side effects keep their order. Regions also form inside branches
    and loops. Claims that share a `graft.region` form one region whatever their
    levels, and it is an error if they cannot.

    The wait for a collective moves to where its result is first read, and the ops
    that stand between the two run between them.

    For example, `graft-opt --graft-partition` takes

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
      %1 = graft.aten "aten.i1.default"(self = %0) : (tensor<4xf32>) -> tensor<4xf32>
      %2 = graft.unary exp %1 : tensor<4xf32>
      return %2 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    %region = graft.delegate "pytorch" -> tensor<4xf32> {
      %0 = graft.aten "aten.i0.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf32>
      %1 = graft.aten "aten.i1.default"(self = %0) : (tensor<4xf32>) -> tensor<4xf32>
      graft.yield %1 : tensor<4xf32>
    }
    %2 = graft.unary exp %region : tensor<4xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def OutlineDelegates : Pass<"graft-outline-delegates", "::mlir::ModuleOp"> {
  let summary = "Move each delegate region into a function of its own";
  let description = [{
    The function is private, and names its delegate in `graft.delegate`. The
    call lists what the delegate owns in `graft.owns`. A delegate owns each
    frozen input. If it handles mutation, it also owns each written buffer that
    it alone uses.

    For example, `graft-opt --graft-outline-delegates` takes

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.frozen}, %x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.delegate "npu" -> tensor<4xf32> {
        %1 = graft.binary mul %w, %x : tensor<4xf32>
        graft.yield %1 : tensor<4xf32>
      }
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%w: tensor<4xf32> {graft.frozen}, %x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = call @npu_0(%w, %x) {graft.owns = [#graft.path<"arg0">]} : ...
      return %0 : tensor<4xf32>
    }
    func.func private @npu_0(%w: tensor<4xf32>, %x: tensor<4xf32>) -> tensor<4xf32>
        attributes {graft.delegate = "npu"} {
      %1 = graft.binary mul %w, %x : tensor<4xf32>
      return %1 : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def InlineDelegates : Pass<"graft-inline-delegates", "::mlir::ModuleOp"> {
  let summary = "Undo `graft-outline-delegates`";
  let description = [{
    A program's calls of delegate functions become `graft.delegate` regions
    again.

    For example, `graft-opt --graft-inline-delegates` takes

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = call @npu_0(%x) : (tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    func.func private @npu_0(%x: tensor<4xf32>) -> tensor<4xf32>
        attributes {graft.delegate = "npu"} {
      %0 = graft.unary exp %x : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.delegate "npu" -> tensor<4xf32> {
        %1 = graft.unary exp %x : tensor<4xf32>
        graft.yield %1 : tensor<4xf32>
      }
      return %0 : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def ExtractModule : Pass<"graft-extract-module", "::mlir::ModuleOp"> {
  let summary = "Extract one call of one module as a program of its own";
  let description = [{
    The module becomes the root `model`, so the program binds to the module's
    own state dict. Its writes stay writes. The values that it takes from the
    rest of the program become the arguments `input0`, `input1` and so on, in
    order of first use. If there are several entry points, the pass takes the
    first.

    Run it before CSE, which keeps only the first op's module when it merges two
    ops.

    For example, `graft-opt --graft-extract-module=module=act` takes

    ```mlir
    #net = #graft.module<"net", "Net">
    #act = #graft.module<"net.act", "Tanh", parent = #net>
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32>
        attributes {graft.modules = [#net, #act]} {
      %0 = graft.unary neg %x : tensor<4xf32> loc(fused<#net>["net.py":7:0])
      %1 = graft.unary tanh %0 : tensor<4xf32> loc(fused<#act>["net.py":8:0])
      return %1 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%input: tensor<4xf32> {graft.origin = #graft.argument<"input0">})
        -> tensor<4xf32> attributes {... graft.modules = [#graft.module<"model", "Tanh">]} {
      %0 = graft.unary tanh %input : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```
  }];
  let options = [
    Option<"selector", "module", "std::string", "", "A selector of one module">,
    Option<"call", "call", "unsigned", "0", "Which of its calls, from zero">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def GuardViews : Pass<"graft-guard-views", "::mlir::func::FuncOp"> {
  let summary = "Guard the slices and reshapes that some sizes would overrun";
  let description = [{
    Kernels do not check the bounds of a view. Where the ranges of the symbols
    do not prove that a view is in bounds, the pass adds a `#graft.guard`, which
    the runtime checks before any step runs. A program with symbols is then
    marked `graft.guarded`. `graft-fuse` adds the guards to a program without
    that mark. A view whose bounds depend on data gets a `graft.expect` instead.
    Any guard or `graft.expect` that the ranges prove is dropped.

    For example, `graft-opt --graft-guard-views` takes

    ```mlir
    !rows = tensor<?xf32, #graft.sizes<s0>>
    func.func @forward(%x: !rows) -> tensor<4xf32>
        attributes {graft.symbols = [#graft.symbol<min = 2>]} {
      %0 = graft.slice %x dim 0 from <0> by 1 : !rows -> tensor<4xf32> loc("net.py":7:0)
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(...) -> tensor<4xf32> attributes {
        graft.guarded,
        graft.guards = [#graft.guard<max(s0 - 4, -4), "a slice stays inside its input (net.py:7)">],
        ...
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

#endif // GRAFT_TRANSFORMS_PASSES_TD
