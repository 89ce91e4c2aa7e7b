#ifndef GRAFT_CODEGEN_PASSES_TD
#define GRAFT_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar AnyArch = Option<"arch", "arch", "std::string", "",
    "The processor or GPU; else the module's, else 'native' or 'sm_80'">;

def SetTarget : Pass<"graft-set-target", "::mlir::ModuleOp"> {
  let summary = "Record what the module is compiled for";
  let description = [{
    Later passes take their architecture from the module. A pass that is meant
    for the other kind of target, CPU or GPU, reports the mismatch.

    For example, `graft-opt --graft-set-target="target=cuda arch=sm_90"` takes

    ```mlir
    module {
    }
    ```

    and gives

    ```mlir
    module attributes {graft.arch = "sm_90", graft.target = "cuda"} {
    }
    ```
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "cpu, cuda or cuda-sim">,
    AnyArch];
  let dependentDialects = ["::graft::GraftDialect"];
}

def VerifyStage : Pass<"graft-verify-stage", "::mlir::ModuleOp"> {
  let summary = "Check what the next stage relies on";
  let description = [{
    Each stage also keeps the contracts of the stages before it. Upstream's
    canonicalization, CSE, SCCP and dead-value removal break none of them.

    | Stage | After | Contract |
    |---|---|---|
    | `fused` | `graft-fuse` | Entry points hold only launches, calls, checks and control flow. Each kernel holds ops of its kind, and results that its loops can store. |
    | `placed` | `graft-assign-destinations` | No target is read after its launch, and each kernel knows the strides of its tensors. |
    | `scheduled` | `graft-choose-schedules` | Each kernel has a schedule that suits it and the module's target. |
    | `emitted` | `graft-emit-cpu`, `graft-emit-gpu` | Each kernel is a declaration that says how to launch it. |

    For example, `graft-opt --graft-verify-stage=stage=fused` takes

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = graft.unary neg %x : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```

    and reports

    ```text
    error: 'graft.unary' is in no kernel or region; run graft-form-kernels first
    ```
  }];
  let options = [Option<"stage", "stage", "std::string", "",
                        "The stage; else the one that the module records">];
  let dependentDialects = [
    "::graft::GraftDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"];
}

//===----------------------------------------------------------------------===//
// Forming kernels
//===----------------------------------------------------------------------===//

def UseChannelsLast : Pass<"graft-use-channels-last", "::mlir::func::FuncOp"> {
  let summary = "Give convolutions, and the ops after them, a channels-last layout";
  let description = [{
    With channels innermost (NHWC), a kernel reads whole vectors straight from
    the input. In a function that has a convolution, each elementwise op, pool,
    concatenation, gather and reduction then keeps innermost the dimension that
    is so in its operand's memory, so the next convolution needs no transpose. A
    1x1 convolution becomes a matmul, and a convolution with dynamic weights is
    left as it is. A pad with zeros joins the convolution that reads it. The
    input is padded in memory where bounds checks would cost more. A result with
    `graft.any_strides` stays in the layout that it is computed in.

    For example, `graft-opt --graft-use-channels-last` takes

    ```mlir
    func.func @forward(%x: tensor<1x8x5x5xf32>, %w: tensor<16x8x3x3xf32>)
        -> tensor<1x16x3x3xf32> {
      %0 = graft.convolution %x, %w {stride = array<i64: 1, 1>, padding = array<i64: 0, 0>,
          dilation = array<i64: 1, 1>, groups = 1}
          : (tensor<1x8x5x5xf32>, tensor<16x8x3x3xf32>) -> tensor<1x16x3x3xf32>
      %1 = graft.unary relu %0 : tensor<1x16x3x3xf32>
      return %1 : tensor<1x16x3x3xf32>
    }
    ```

    and gives

    ```mlir
    %nhwc = graft.permute %x [0, 2, 3, 1] : tensor<1x8x5x5xf32> -> tensor<1x5x5x8xf32>
    ...
    %input = graft.materialize %nhwc : tensor<1x5x5x8xf32>
    %0 = graft.channels_last_convolution %input, %filters {... window = array<i64: 3, 3>}
        : (tensor<1x5x5x8xf32>, tensor<72x16xf32>) -> tensor<1x3x3x16xf32>
    %1 = graft.unary relu %0 : tensor<1x3x3x16xf32>
    %nchw = graft.permute %1 [0, 3, 1, 2] : tensor<1x3x3x16xf32> -> tensor<1x16x3x3xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def UseWinograd : Pass<"graft-use-winograd", "::mlir::func::FuncOp"> {
  let summary = "Run 3x3 convolutions by Winograd's algorithm where that is faster";
  let description = [{
    F(4,3) takes a quarter of the multiplications, and weights four times as
    large. F(2,3) suits images that are too small to pay for reading those. The
    pass takes f32 convolutions, and transforms the weights with ordinary ops. The
    initializer runs those for frozen weights. For others, as in training, each
    call does, so they need larger images. Only the CPU has the emitter.

    For example, `graft-opt --graft-use-winograd` takes

    ```mlir
    func.func @forward(%x: tensor<1x34x34x64xf32>, %w: tensor<576x64xf32> {graft.frozen})
        -> tensor<1x32x32x64xf32> {
      %0 = graft.channels_last_convolution %x, %w {window = array<i64: 3, 3>,
          stride = array<i64: 1, 1>, padding = array<i64: 0, 0>, dilation = array<i64: 1, 1>,
          groups = 1} : (tensor<1x34x34x64xf32>, tensor<576x64xf32>) -> tensor<1x32x32x64xf32>
      return %0 : tensor<1x32x32x64xf32>
    }
    ```

    and gives

    ```mlir
    %0 = graft.channels_last_convolution %x, %transformed {... winograd = 4 : i64}
        : (tensor<1x34x34x64xf32>, tensor<2304x64xf32>) -> tensor<1x32x32x64xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def FindKeyRanges : Pass<"graft-find-key-ranges", "::mlir::func::FuncOp"> {
  let summary = "Give attention the range of keys that each query's mask shows";
  let description = [{
    The range is computed from the mask's values when the program runs, so any
    mask will do: that of a static cache, of a sliding window or of padding. It is
    computed once for all heads and layers that share the mask. A float hides its
    key if it lies so far below the greatest of its row that no score can make up
    for it.

    The pass leaves attention that has at most 128 keys, and a float mask with its
    own element for each score, which is a bias.

    For example, `graft-opt --graft-find-key-ranges` takes

    ```mlir
    func.func @forward(%q: tensor<1x8xf32>, %k: tensor<512x8xf32>, %mask: tensor<1x512xi1>)
        -> tensor<1x8xf32> {
      %0 = graft.attention %q, %k, %k, %mask {scale = 1.0}
          : (tensor<1x8xf32>, tensor<512x8xf32>, tensor<512x8xf32>, tensor<1x512xi1>)
          -> tensor<1x8xf32>
      return %0 : tensor<1x8xf32>
    }
    ```

    and gives

    ```mlir
    %first = graft.reduce min %positions [1] : tensor<1x512xi32> -> tensor<1xi32>
    ...
    %end = graft.reduce max %successors [1] : tensor<1x512xi32> -> tensor<1xi32>
    ...
    %range = graft.materialize %pair : tensor<1x2xi32>
    %0 = graft.attention %q, %k, %k, %mask, %range ...
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Decompose : Pass<"graft-decompose", "::mlir::func::FuncOp"> {
  let summary = "Decompose composite ops into matmuls, reductions and views";
  let description = [{
    It runs after delegates have had the chance to take composite ops whole. It
    drops their verdicts, which would keep CSE from merging equal ops. The
    options keep the ops that have an emitter of their own, such as flash
    attention.

    For example, `graft-opt --graft-decompose` takes

    ```mlir
    func.func @forward(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
      %0 = graft.softmax %x dim 1 : tensor<2x8xf32>
      return %0 : tensor<2x8xf32>
    }
    ```

    and gives

    ```mlir
    %max = graft.reduce max %x [1] : tensor<2x8xf32> -> tensor<2xf32>
    ...
    %shifted = graft.binary sub %x, %maxima : tensor<2x8xf32>
    %exp = graft.unary exp %shifted : tensor<2x8xf32>
    %sum = graft.reduce add %exp [1] : tensor<2x8xf32> -> tensor<2xf32>
    ...
    %y = graft.binary div %exp, %sums : tensor<2x8xf32>
    ```
  }];
  let options = [
    Option<"keepAttention", "keep-attention", "bool", "false",
           "Keep attention whole where the CPU's emitter suits it">,
    Option<"keepGpuAttention", "keep-gpu-attention", "bool", "false",
           "Keep attention whole where one of the GPU's emitters suits it">,
    Option<"keepPartialSorts", "keep-partial-sorts", "bool", "false",
           "Keep a sort that gives only its first positions">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def RecomputeOperands
    : Pass<"graft-recompute-operands", "::mlir::func::FuncOp"> {
  let summary = "Expand a narrow matrix inside the GEMM that reads it";
  let description = [{
    The pass finds a matmul operand that cheap elementwise ops compute from at
    most three quarters of its bytes, such as an int8 weight that is dequantized
    with group scales. Those ops get `graft.recompute`, and views move ahead of
    them. Frozen integer weights always stay narrow. Any other operand is
    expanded once and stored if the matmul uses each element many times.

    In training, the same goes for the mask and the dropout of an attention, if
    cheap ops spread them out from vectors.

    For example, `graft-opt --graft-recompute-operands` takes

    ```mlir
    func.func @forward(%x: tensor<2x64xf32>, %w: tensor<64x64xi8> {graft.frozen},
                       %scales: tensor<64x1xf32> {graft.frozen})
        -> tensor<2x64xf32> {
      %0 = graft.cast %w : tensor<64x64xi8> -> tensor<64x64xf32>
      %1 = graft.broadcast %scales : tensor<64x1xf32> -> tensor<64x64xf32>
      %2 = graft.binary mul %0, %1 : tensor<64x64xf32>
      %3 = graft.matmul %x, %2 : (tensor<2x64xf32>, tensor<64x64xf32>) -> tensor<2x64xf32>
      return %3 : tensor<2x64xf32>
    }
    ```

    and gives

    ```mlir
    %0 = graft.cast %w {graft.recompute} : tensor<64x64xi8> -> tensor<64x64xf32>
    %1 = graft.broadcast %scales : tensor<64x1xf32> -> tensor<64x64xf32>
    %2 = graft.binary mul %0, %1 {graft.recompute} : tensor<64x64xf32>
    %3 = graft.matmul %x, %2 : ...
    ```
  }];
  let statistics = [
    Statistic<"numRecomputed", "recomputed", "Operands that are never stored">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def NarrowGathers : Pass<"graft-narrow-gathers", "::mlir::func::FuncOp"> {
  let summary = "Compute only those elements of an elementwise op that are gathered";
  let description = [{
    A gather that takes a small part of an elementwise op's result, which nothing
    else reads, moves ahead of that op. So cross entropy picks one logit of each
    row, and never stores the log-probabilities.

    For example, `graft-opt --graft-narrow-gathers` takes

    ```mlir
    func.func @forward(%x: tensor<999xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
      %0 = graft.unary exp %x : tensor<999xf32>
      %1 = graft.gather %0[%i] : (tensor<999xf32>, tensor<2xi64>) -> tensor<2xf32>
      return %1 : tensor<2xf32>
    }
    ```

    and gives

    ```mlir
    %0 = graft.gather %x[%i] : (tensor<999xf32>, tensor<2xi64>) -> tensor<2xf32>
    %1 = graft.unary exp %0 : tensor<2xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def ReduceThinProducts
    : Pass<"graft-reduce-thin-products", "::mlir::func::FuncOp"> {
  let summary = "Turn a matrix-vector product (GEMV) into a reduction";
  let description = [{
    A GEMV is bound by memory bandwidth, and a reduction reads the matrix once,
    in the order in which it is stored. A product with a packed matrix is left
    as it is.

    For example, `graft-opt --graft-reduce-thin-products` takes

    ```mlir
    func.func @forward(%a: tensor<8x16xf32>, %b: tensor<16x1xf32>) -> tensor<8x1xf32> {
      %0 = graft.matmul %a, %b : (tensor<8x16xf32>, tensor<16x1xf32>) -> tensor<8x1xf32>
      return %0 : tensor<8x1xf32>
    }
    ```

    and gives

    ```mlir
    %rows = graft.reshape %a : tensor<8x16xf32> -> tensor<8x1x16xf32>
    ...
    %terms = graft.binary mul %rows, %repeated : tensor<8x1x16xf32>
    %sums = graft.reduce add %terms [2] : tensor<8x1x16xf32> -> tensor<8x1xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Fuse : Pass<"graft-fuse", "::mlir::ModuleOp"> {
  let summary = "Group linalg ops and views into kernels";
  let description = [{
    Each kernel is a private function with a `graft.kernel`. A matmul,
    convolution or attention takes the elementwise ops after it as its epilogue.
    Any other op is fused into the kernel that reads it, if that kernel reads it
    at one index. A view is recomputed inside every kernel that reads it. A
    value is stored instead where its index expression has grown very long, or
    where the kernel has hundreds of inputs.

    For example, `graft-opt --convert-graft-to-linalg --graft-fuse` takes

    ```mlir
    func.func @forward(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %0 = graft.matmul %a, %b : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %1 = graft.unary tanh %0 : tensor<8x8xf32>
      return %1 : tensor<8x8xf32>
    }
    ```

    and gives

    ```mlir
    func.func @forward(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %0 = graft.launch @matmul_kernel(%a, %b) : ...
      return %0 : tensor<8x8xf32>
    }
    func.func private @matmul_kernel(...) ... attributes {graft.kernel = #graft.emitter<matmul>} {
      ...
      %product = linalg.generic ... arith.mulf ... arith.addf ...
      %epilogue = linalg.generic ... ins(%product : tensor<8x8xf32>) ... math.tanh ...
      return %epilogue : tensor<8x8xf32>
    }
    ```
  }];
  let options = [Option<"forGpu", "for-gpu", "bool", "false",
    "Repeat the norm of a vector in each matrix product that reads it">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def FuseSiblings : Pass<"graft-fuse-siblings", "::mlir::ModuleOp"> {
  let summary = "Fuse kernels that share data into one with several results";
  let description = [{
    Two loop or row kernels are fused if they read the same large input, or if
    one reads the other's results only at its own index or in its own row. A
    pointwise kernel joins the epilogue whose result it reads. A kernel that
    runs in the initializer is not fused with one that does not, and two kernels
    stay apart if fusing them would lose an in-place write.

    For a GPU, a kernel that reduces each row to one element, such as a matrix
    times a vector, also moves into its readers if they reduce no row twice. A
    reader may be a scatter, and may mix a few rows, as a rotary embedding does.

    For example,
    `graft-opt --convert-graft-to-linalg --graft-fuse --graft-fuse-siblings`
    takes

    ```mlir
    !t = tensor<65536xf32>
    func.func @forward(%x: !t) -> (!t, !t) {
      %0 = graft.unary sin %x : !t
      %1 = graft.unary cos %x : !t
      return %0, %1 : !t, !t
    }
    ```

    and gives

    ```mlir
    func.func @forward(%x: tensor<65536xf32>) -> (tensor<65536xf32>, tensor<65536xf32>) {
      %0:2 = graft.launch @loop_kernel_0(%x) : ...
      return %0#0, %0#1 : tensor<65536xf32>, tensor<65536xf32>
    }
    func.func private @loop_kernel_0(...) ... {
      ... math.sin ...
      ... math.cos ...
    }
    ```
  }];
  let statistics = [Statistic<"numMerged", "merged", "Launches saved">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def AssignDestinations : Pass<"graft-assign-destinations", "::mlir::ModuleOp"> {
  let summary = "Decide which launches write in place, and give kernels strides";
  let description = [{
    A scatter writes in place when no later op needs the old contents of its
    target, and so does the launch that computes a write to an input. Otherwise
    the pass adds a copy. Every other result of the program gets memory of its
    own. Both arms of a branch leave each result in the same memory, and a
    loop's body updates each loop-carried value in the memory that it came in.

    For example,
    `graft-opt --convert-graft-to-linalg --graft-fuse --graft-assign-destinations`
    takes

    ```mlir
    func.func @forward(%state: tensor<4xf32> {graft.origin = #graft.buffer<"net.state">})
        -> (tensor<4xf32> {graft.writes = #graft.path<"net.state">}) {
      %0 = graft.unary neg %state : tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```

    and gives

    ```mlir
    %0 = graft.launch @loop_kernel(%state) into %state : (tensor<4xf32>) -> tensor<4xf32>
    ...
    func.func private @loop_kernel(...) ... attributes {graft.in_place, ...}
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def MergeKernels : Pass<"graft-merge-kernels", "::mlir::ModuleOp"> {
  let summary = "Deduplicate identical kernels";
  let description = [{
    Kernels are identical if their bodies and their strides are. Launches of the
    duplicates go to the kernel that is kept.

    For example, `graft-opt --graft-merge-kernels` takes

    ```mlir
    !t = tensor<4xf32>
    func.func @forward(%x: !t) -> !t {
      %0 = graft.launch @first(%x) : (!t) -> !t
      %1 = graft.launch @twin(%0) : (!t) -> !t
      return %1 : !t
    }
    func.func private @first(%x: !t) -> !t attributes {graft.kernel = #graft.emitter<loop>} {
      %0 = graft.unary exp %x : !t
      return %0 : !t
    }
    func.func private @twin(%x: !t) -> !t attributes {graft.kernel = #graft.emitter<loop>} {
      %0 = graft.unary exp %x : !t
      return %0 : !t
    }
    ```

    and gives

    ```mlir
    %0 = graft.launch @first(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %1 = graft.launch @first(%0) : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

defvar KernelDialects = [
  "::graft::GraftDialect", "::graft::plan::PlanDialect",
  "::graft::schedule::ScheduleDialect", "::mlir::LLVM::LLVMDialect",
  "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect",
  "::mlir::arith::ArithDialect",
  "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
  "::mlir::vector::VectorDialect"];

def FormSweeps : Pass<"graft-form-sweeps", "::mlir::ModuleOp"> {
  let summary = "Gather the same step of many independent tensors into one launch";
  let description = [{
    An optimizer does a few elementwise steps and reductions for each of hundreds of
    parameters. The pass finds the loop and row kernels that need only the
    program's inputs and each other, and that take little scratch memory. It sorts
    them by how many others must run first. Those with the same count are a sweep,
    and get it as `plan.sweep`. Nothing changes unless a sweep would have `least`
    members.

    On the CPU a sweep is one launch, whose tasks the threads share with no barrier
    between them. On a GPU, `graft-batch-launches` fits it into as few launches as
    the limit on parameters allows.

    For example, `graft-opt --graft-form-kernels --graft-form-sweeps=least=2` takes

    ```mlir
    func.func @forward(%x: tensor<4xf32>, %y: tensor<6xf32>)
        -> (tensor<4xf32>, tensor<6xf32>) {
      %0 = graft.unary sin %x : tensor<4xf32>
      %1 = graft.unary cos %y : tensor<6xf32>
      return %0, %1 : tensor<4xf32>, tensor<6xf32>
    }
    ```

    and gives

    ```mlir
    %0 = graft.launch @loop_kernel(%x) {plan.batch_size = 2 : i64, plan.sweep = 0 : i64} : ...
    %1 = graft.launch @loop_kernel_0(%y) {plan.joined, plan.sweep = 0 : i64} : ...
    ```
  }];
  let options = [Option<"least", "least", "unsigned", "8",
                        "The fewest members for which sweeps are formed">];
}

def ChooseSchedules : Pass<"graft-choose-schedules", "::mlir::ModuleOp"> {
  let summary = "Choose each kernel's emitter, tiles, vector width, stages and split-K";
  let description = [{
    The pass reads the hardware table and the sizes of the example inputs, and
    writes a `graft.schedule` on each kernel. This also decides whether a
    convolution is direct or a GEMM by im2col. A schedule that is already there
    is checked and kept. The emitters only follow the schedule.

    For example,
    `graft-opt --graft-form-kernels=target=cuda --graft-choose-schedules`
    takes

    ```mlir
    !t = tensor<2048x2048xf16>
    func.func @forward(%x: !t, %w: !t) -> !t {
      %0 = graft.linear %x, %w : (!t, !t) -> !t
      return %0 : !t
    }
    ```

    and gives

    ```mlir
    func.func private @matmul_kernel(...) ... attributes {
        graft.kernel = #graft.emitter<matmul>,
        graft.schedule = #schedule.gpu_matmul<rows = 128, columns = 128, depth = 64, warp_rows = 64,
            warp_columns = 32, split_k = 1, stages = 3, tensor_cores = true>}
    ```
  }];
  let options = [
    Option<"target", "target", "std::string", "",
           "cpu, cuda or cuda-sim; else the module's, else cpu">,
    AnyArch];
  let dependentDialects = KernelDialects;
}

//===----------------------------------------------------------------------===//
// CPU
//===----------------------------------------------------------------------===//

defvar CpuArch = Option<"arch", "arch", "std::string", "",
    "The processor, as LLVM names it; else the module's, else 'native'">;

def SplitKeysForCpu
    : Pass<"graft-split-keys-for-cpu", "::mlir::func::FuncOp"> {
  let summary = "Share the keys of attention with few queries among threads";
  let description = [{
    A decoder has too few heads of keys to keep all threads busy. Each query's key
    range is therefore cut into parts, which are attended to apart and then weighed
    by their sums. `graft-split-reductions` does the same for a GPU.

    For example, `graft-opt --graft-split-keys-for-cpu` takes

    ```mlir
    func.func @forward(%q: tensor<6x1x8xf32>, %k: tensor<3x4096x8xf32>) -> tensor<6x1x8xf32> {
      %0 = graft.attention %q, %k, %k {scale = 1.0}
          : (tensor<6x1x8xf32>, tensor<3x4096x8xf32>, tensor<3x4096x8xf32>) -> tensor<6x1x8xf32>
      return %0 : tensor<6x1x8xf32>
    }
    ```

    and gives

    ```mlir
    %parts, %sums = graft.attention ... -> (tensor<4x6x1x8xf32>, tensor<4x6x1xf32>)
    ...
    %shares = graft.softmax %logarithms dim 3 safe : tensor<1x6x1x4xf32>
    ...
    %y = graft.reduce add %weighed [0] : tensor<4x6x1x8xf32> -> tensor<6x1x8xf32>
    ```
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def PackForCpu : Pass<"graft-pack-for-cpu", "::mlir::func::FuncOp"> {
  let summary = "Pack GEMM operands in the layout that the CPU kernels read";
  let description = [{
    The right operand of a GEMM is packed into panels as wide as the register
    tile, unless it varies from call to call and can be read efficiently where
    it is. bf16 is stored in pairs along the depth (K), and the scales of an
    integer matmul in panels like its words. An embedding that is tied to the
    operand reads the packed copy. An attention mask for many queries is stored
    with its queries innermost.

    For example, `graft-opt --graft-pack-for-cpu=arch=x86-64-v3` takes

    ```mlir
    func.func @forward(%a: tensor<32x40xf32>, %b: tensor<40x64xf32> {graft.frozen})
        -> tensor<32x64xf32> {
      %0 = graft.matmul %a, %b : (tensor<32x40xf32>, tensor<40x64xf32>) -> tensor<32x64xf32>
      return %0 : tensor<32x64xf32>
    }
    ```

    and gives

    ```mlir
    %split = graft.reshape %b : tensor<40x64xf32> -> tensor<40x4x16xf32>
    %panels = graft.permute %split [1, 0, 2] : tensor<40x4x16xf32> -> tensor<4x40x16xf32>
    %packed = graft.materialize %panels : tensor<4x40x16xf32>
    %unpacked = graft.permute %packed [1, 0, 2] : tensor<4x40x16xf32> -> tensor<40x4x16xf32>
    %view = graft.reshape %unpacked : tensor<40x4x16xf32> -> tensor<40x64xf32>
    %0 = graft.matmul %a, %view : ...
    ```
  }];
  let options = [CpuArch];
  let dependentDialects = ["::graft::GraftDialect"];
}

def EmitCpu : Pass<"graft-emit-cpu", "::mlir::ModuleOp"> {
  let summary = "Emit each kernel as loops over vectors";
  let description = [{
    The code goes into the nested module `@kernels`. Each function takes a table
    of pointers and sizes, and a range of tasks. The runtime divides a kernel's
    tasks among its threads. A kernel without a schedule gets one first.

    For example,
    `graft-opt --graft-form-kernels=arch=x86-64-v3 --graft-emit-cpu`
    takes

    ```mlir
    func.func @forward(%x: tensor<8192xf32>) -> tensor<8192xf32> {
      %0 = graft.unary neg %x : tensor<8192xf32>
      return %0 : tensor<8192xf32>
    }
    ```

    and gives

    ```mlir
    func.func private @loop_kernel(...) ... attributes {... plan.kernel = #plan.kernel<tasks = <2>, ...>}
    module @kernels {
      func.func @loop_kernel(%table: !llvm.ptr, %begin: i64, %end: i64) {
        ...
        scf.for %task = %begin to %end ... {
          ...
          scf.for ... {
            ...
            %y = arith.negf %x : vector<8xf32>
            ...
            llvm.store %y, ...
    ```
  }];
  let options = [CpuArch];
  let dependentDialects = KernelDialects;
}

def ApproximateMath : Pass<"graft-approximate-math"> {
  let summary = "Replace libm's functions with arithmetic on whole vectors";
  let description = [{
    This covers the exponentials, logarithms, `powf`, `remf`, and the
    trigonometric, hyperbolic and error functions, in f32 and f64. Only lanes
    with a huge angle, or a huge quotient in `remf`, still call libm. So does
    every lane on a processor without a fused multiply-add.

    For example, `graft-opt --graft-approximate-math` takes

    ```mlir
    module attributes {graft.arch = "x86-64-v3"} {
      func.func @kernel(%x: vector<8xf32>) -> vector<8xf32> {
        %0 = math.exp %x : vector<8xf32>
        return %0 : vector<8xf32>
      }
    }
    ```

    and gives

    ```mlir
    ...
    %n = arith.subf %biased, %rounder : vector<8xf32>
    %minus_ln2 = arith.constant dense<-0.693147182> : vector<8xf32>
    %rest = math.fma %n, %minus_ln2, %clamped : vector<8xf32>
    ...
    %half_scaled = arith.mulf %exp_rest, %two_to_half_n : vector<8xf32>
    %y = arith.mulf %half_scaled, %two_to_other_half : vector<8xf32>
    return %y : vector<8xf32>
    ```
  }];
  let dependentDialects = KernelDialects;
}

def LinkCpu : Pass<"graft-link-cpu", "::mlir::ModuleOp"> {
  let summary = "Compile `@kernels` to a shared object in a `plan.binary`";
  let description = [{
    The kernels must already be in the LLVM dialect. The binary records the
    processor and the features that it needs.

    For example, `graft-opt --graft-link-cpu=arch=x86-64-v3` takes

    ```mlir
    module {
      module @kernels {
        llvm.func @kernel(%table: !llvm.ptr, %begin: i64, %end: i64) {
          llvm.return
        }
      }
    }
    ```

    and gives

    ```mlir
    module {
      plan.binary @kernels "cpu" "x86-64-v3" {features = "...avx2...", ...}
    }
    ```
  }];
  let options = [CpuArch];
  let dependentDialects = ["::graft::plan::PlanDialect"];
}

//===----------------------------------------------------------------------===//
// CUDA
//===----------------------------------------------------------------------===//

defvar GpuArch = Option<"arch", "arch", "std::string", "",
    "The GPU architecture; else the module's, else 'sm_80'">;

def SplitReductions : Pass<"graft-split-reductions", "::mlir::func::FuncOp"> {
  let summary = "Split a few long reductions into many short ones and a final one";
  let description = [{
    Otherwise a few thread blocks, or one thread of the CPU, would do all the work.
    For the CPU it also splits a product whose right operand changes between calls,
    and is too deep for a panel to stay in the cache, as in a weight's gradient.

    For example, `graft-opt --graft-split-reductions` takes

    ```mlir
    func.func @forward(%x: tensor<1048576xf32>) -> tensor<f32> {
      %0 = graft.reduce add %x [0] : tensor<1048576xf32> -> tensor<f32>
      return %0 : tensor<f32>
    }
    ```

    and gives

    ```mlir
    %parts = graft.reshape %x : tensor<1048576xf32> -> tensor<64x16384xf32>
    %sums = graft.reduce add %parts [1] : tensor<64x16384xf32> -> tensor<64xf32>
    %0 = graft.reduce add %sums [0] : tensor<64xf32> -> tensor<f32>
    ```
  }];
  let options = [GpuArch];
  let dependentDialects = ["::graft::GraftDialect"];
}

def EmitGpu : Pass<"graft-emit-gpu", "::mlir::ModuleOp"> {
  let summary = "Emit each kernel as a `gpu.func`";
  let description = [{
    The code goes into the `gpu.module` `@kernels`. Each kernel takes bare
    pointers and the values of the symbols that it uses. A kernel without a
    schedule gets one first.

    For example,
    `graft-opt --graft-form-kernels=target=cuda --graft-emit-gpu`
    takes

    ```mlir
    func.func @forward(%x: tensor<8192xf32>) -> tensor<8192xf32> {
      %0 = graft.unary neg %x : tensor<8192xf32>
      return %0 : tensor<8192xf32>
    }
    ```

    and gives

    ```mlir
    func.func private @loop_kernel(...) ...
        attributes {... plan.kernel = #plan.kernel<tasks = <16>, ... threads = 128, ...>}
    gpu.module @kernels attributes {plan.arch = "sm_80"} {
      gpu.func @loop_kernel(%in: !llvm.ptr, %out: !llvm.ptr) kernel ... {
        ...
        %y = arith.negf %x : vector<4xf32>
        ...
        llvm.store %y, %address {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr
        gpu.return
      }
    }
    ```
  }];
  let options = [GpuArch];
  let dependentDialects =
      KernelDialects # ["::mlir::NVVM::NVVMDialect", "::mlir::gpu::GPUDialect"];
}

def BatchLaunches : Pass<"graft-batch-launches", "::mlir::ModuleOp"> {
  let summary = "Run small kernels in one launch";
  let description = [{
    Typical cases are projections that share an input, and the writes to a KV
    cache. The launches are moved together and marked with `plan.batch`. That
    names a kernel which gives each of them a range of its thread blocks. All
    but the first are marked `plan.joined`.

    Kernels of no more than a few thousand threads share a launch even if one
    needs another's result. They are marked `plan.chained`, and one block runs
    them in order.

    For example,
    `graft-opt --graft-form-kernels=target=cuda --graft-emit-gpu --graft-batch-launches`
    takes

    ```mlir
    !t = tensor<4xf32>
    func.func @forward(%x: !t, %y: !t) -> (!t, !t) {
      %0 = graft.unary sin %x : !t
      %1 = graft.unary cos %y : !t
      return %0, %1 : !t, !t
    }
    ```

    and gives

    ```mlir
    %0 = graft.launch @loop_kernel(%x) {plan.batch = "batch_loop_kernel", ...} : ...
    %1 = graft.launch @loop_kernel_0(%y) {plan.batch = "batch_loop_kernel", plan.joined} : ...
    ...
    gpu.func @batch_loop_kernel(...) kernel ... {
      ...
      scf.if %is_first { ... math.sin ... }
      scf.if %is_second { ... math.cos ... }
      gpu.return
    }
    ```
  }];
  let dependentDialects = KernelDialects;
}

def AssembleCuda : Pass<"graft-assemble-cuda", "::mlir::ModuleOp"> {
  let summary = "Compile `@kernels` to a `gpu.binary` with a cubin and its PTX";
  let description = [{
    The kernels must already be in the LLVM and NVVM dialects. LLVM compiles
    them to PTX, and `ptxas` assembles that.

    For example, `graft-opt --graft-assemble-cuda` takes

    ```mlir
    gpu.module @kernels {
      llvm.func @kernel() attributes {gpu.kernel, nvvm.kernel} {
        llvm.return
      }
    }
    ```

    and gives

    ```mlir
    gpu.binary @kernels [#gpu.object<#nvvm.target<... chip = "sm_80", ...>, bin = "\7FELF...">, ...]
    ```
  }];
  let options = [
    GpuArch,
    Option<"toolkit", "toolkit", "std::string", "",
           "A folder with bin/ptxas and nvvm/libdevice; found if not given">];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

def LinkSimulated : Pass<"graft-link-simulated", "::mlir::ModuleOp"> {
  let summary = "Compile the device code of `@kernels` for the simulator";
  let description = [{
    The LLVM IR that would be given to the PTX back end is compiled for the host
    instead. NVVM intrinsics and memory accesses become calls of the simulator.

    For example, `graft-opt --graft-link-simulated` takes

    ```mlir
    gpu.module @kernels {
      llvm.func @kernel() attributes {gpu.kernel, nvvm.kernel} {
        llvm.return
      }
    }
    ```

    and gives

    ```mlir
    plan.binary @kernels "cuda-sim" ...
    ```
  }];
  let dependentDialects = ["::graft::plan::PlanDialect"];
}

#endif // GRAFT_CODEGEN_PASSES_TD
