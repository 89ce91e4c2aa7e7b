#ifndef GRAFT_CODEGEN_PASSES_TD
#define GRAFT_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar AnyArch = Option<"arch", "arch", "std::string", "",
    "The processor or GPU; else the module's, else 'native' or 'sm_80'">;

def SetTarget : Pass<"graft-set-target", "::mlir::ModuleOp"> {
  let summary = "Record what the module is compiled for";
  let description = [{
    Later passes take their architecture from it, and report a pass that is meant
    for the other kind of target.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "cpu, cuda or cuda-sim">,
    AnyArch];
  let dependentDialects = ["::graft::GraftDialect"];
}

def VerifyStage : Pass<"graft-verify-stage", "::mlir::ModuleOp"> {
  let summary = "Check what the next stage relies on";
  let description = [{
    Each stage keeps the contracts before it. Upstream's canonicalization, CSE,
    SCCP and dead-value removal break none of them.

    | Stage | After | Contract |
    |---|---|---|
    | `fused` | `graft-fuse` | Entry points hold only launches, calls, checks and control flow. Each kernel holds ops of its kind, and results that its loops can store. |
    | `placed` | `graft-assign-destinations` | No target is read after its launch, and each kernel knows the strides of its tensors. |
    | `scheduled` | `graft-choose-schedules` | Each kernel has a schedule that suits it and the module's target. |
    | `emitted` | `graft-emit-cpu`, `graft-emit-gpu` | Each kernel is a declaration that says how to launch it. |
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
  let summary = "Give convolutions, and what follows them, channels innermost";
  let description = [{
    A kernel then reads whole vectors straight from the input. The elementwise
    ops, pools, concatenations and reductions that follow keep that order, so
    that the next convolution finds it. A convolution with a window of one
    element becomes a matmul, and one with dynamic weights is left. Padding is
    stored first where testing for it would cost more.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Decompose : Pass<"graft-decompose", "::mlir::func::FuncOp"> {
  let summary = "Spell composite ops out as products, reductions and views";
  let description = [{
    Runs once delegates have had the chance to take them whole. It drops their
    verdicts, which would keep equal ops from being merged.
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
  let summary = "Expand a narrow matrix where a product reads it";
  let description = [{
    Finds an operand that cheap elementwise ops compute from at most three
    quarters of its bytes, such as an int8 weight times group scales. Those ops
    get `graft.recompute`, and views move ahead of them. Frozen integer weights
    always stay small. Any other operand is expanded once and stored if the
    product uses each element many times.
  }];
  let statistics = [
    Statistic<"numRecomputed", "recomputed", "Operands that are never stored">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def ReduceThinProducts
    : Pass<"graft-reduce-thin-products", "::mlir::func::FuncOp"> {
  let summary = "Make a matrix times a vector a reduction";
  let description = [{
    Such a product is bound by memory, and a reduction reads the matrix once, in
    the order in which it is stored. A matrix that has been packed is left.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def Fuse : Pass<"graft-fuse", "::mlir::ModuleOp"> {
  let summary = "Group linalg ops and views into kernels";
  let description = [{
    Each kernel is a private function with a `graft.kernel`. A product,
    convolution or attention takes the elementwise ops after it as its epilogue.
    Any other op joins the kernel that reads it, if that reads it at one index;
    views join every kernel that reads them. A value is stored instead where
    the index has grown very long, or the kernel has hundreds of inputs.
  }];
  let options = [Option<"forGpu", "for-gpu", "bool", "false",
    "Repeat the norm of a vector in each matrix product that reads it">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def FuseSiblings : Pass<"graft-fuse-siblings", "::mlir::ModuleOp"> {
  let summary = "Make kernels that share data one, with several results";
  let description = [{
    Two loop or row kernels become one if they read the same large input, or if
    one reads the other's results only at its own index or in its own row. A
    pointwise kernel joins the epilogue whose result it reads. What the
    initializer computes stays apart, and so does a pair that would lose a write
    in place.
  }];
  let statistics = [Statistic<"numMerged", "merged", "Launches saved">];
  let dependentDialects = ["::graft::GraftDialect"];
}

def AssignDestinations : Pass<"graft-assign-destinations", "::mlir::ModuleOp"> {
  let summary = "Decide which launches write in place, and give kernels strides";
  let description = [{
    A scatter, and the launch that computes a write to an input, get that memory
    as their target when no later op needs its old contents. Otherwise a copy is
    added. Every other result of the program gets memory of its own. Both arms
    of a branch leave each result in the same memory, and a loop's body leaves
    what it carries where it found it.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def MergeKernels : Pass<"graft-merge-kernels", "::mlir::ModuleOp"> {
  let summary = "Keep one of each set of identical kernels";
  let dependentDialects = ["::graft::GraftDialect"];
}

defvar KernelDialects = [
  "::graft::GraftDialect", "::graft::plan::PlanDialect",
  "::graft::schedule::ScheduleDialect", "::mlir::LLVM::LLVMDialect",
  "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect",
  "::mlir::arith::ArithDialect",
  "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
  "::mlir::vector::VectorDialect"];

def ChooseSchedules : Pass<"graft-choose-schedules", "::mlir::ModuleOp"> {
  let summary = "Decide each kernel's emitter, tiles, vector width, stages and split";
  let description = [{
    It reads the hardware table and the example's sizes, and writes a
    `graft.schedule` on each kernel. One that is already there is checked and
    kept. The emitters only follow it.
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

def PackForCpu : Pass<"graft-pack-for-cpu", "::mlir::func::FuncOp"> {
  let summary = "Store the operands of products as the CPU kernels read them";
  let description = [{
    The right operand of a product is laid out in panels as wide as the register
    tile, unless it varies from call to call and can be read well where it is.
    bf16 is stored in pairs along the depth. An embedding that is tied to the
    operand reads the packed copy. An attention mask is stored with its queries
    innermost.
  }];
  let options = [CpuArch];
  let dependentDialects = ["::graft::GraftDialect"];
}

def EmitCpu : Pass<"graft-emit-cpu", "::mlir::ModuleOp"> {
  let summary = "Write each kernel as loops over vectors";
  let description = [{
    The code goes into the nested module `@kernels`. Each function takes a table
    of pointers and sizes, and a range of the tasks that threads share out. A
    kernel without a schedule gets one first.
  }];
  let options = [CpuArch];
  let dependentDialects = KernelDialects;
}

def ApproximateMath : Pass<"graft-approximate-math"> {
  let summary = "Make f32 `exp`, `tanh` and `erf` polynomials, which vectorize";
  let description = [{
    Other functions call libm, since upstream's polynomials for them lose
    accuracy over part of their range.
  }];
  let dependentDialects = KernelDialects;
}

def LinkCpu : Pass<"graft-link-cpu", "::mlir::ModuleOp"> {
  let summary = "Compile `@kernels` to a shared object in a `plan.binary`";
  let options = [CpuArch];
  let dependentDialects = ["::graft::plan::PlanDialect"];
}

//===----------------------------------------------------------------------===//
// CUDA
//===----------------------------------------------------------------------===//

defvar GpuArch = Option<"arch", "arch", "std::string", "",
    "The GPU architecture; else the module's, else 'sm_80'">;

def SplitReductions : Pass<"graft-split-reductions", "::mlir::func::FuncOp"> {
  let summary = "Make few long reductions many short ones, and one over those";
  let description = [{
    Otherwise a few blocks would do all the work. Attention with few queries and
    many keys is split likewise.
  }];
  let options = [GpuArch];
  let dependentDialects = ["::graft::GraftDialect"];
}

def EmitGpu : Pass<"graft-emit-gpu", "::mlir::ModuleOp"> {
  let summary = "Write each kernel as a `gpu.func`";
  let description = [{
    The code goes into the `gpu.module` `@kernels`. Each kernel takes bare
    pointers and the values of the symbols that it uses. A kernel without a
    schedule gets one first.
  }];
  let options = [GpuArch];
  let dependentDialects =
      KernelDialects # ["::mlir::NVVM::NVVMDialect", "::mlir::gpu::GPUDialect"];
}

def BatchLaunches : Pass<"graft-batch-launches", "::mlir::ModuleOp"> {
  let summary = "Run small independent kernels in one launch";
  let description = [{
    Projections that share an input, and the writes to a cache, are such. They
    are moved together and marked with `plan.batch`, which names a kernel that
    gives each a range of its blocks. All but the first are `plan.joined`.
  }];
  let dependentDialects = KernelDialects;
}

def AssembleCuda : Pass<"graft-assemble-cuda", "::mlir::ModuleOp"> {
  let summary = "Compile `@kernels` to a `gpu.binary` with a cubin and its PTX";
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
    instead. NVVM intrinsics and memory accesses call the simulator.
  }];
  let dependentDialects = ["::graft::plan::PlanDialect"];
}

#endif // GRAFT_CODEGEN_PASSES_TD
