#ifndef GRAFT_CODEGEN_PASSES_TD
#define GRAFT_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Forming kernels
//===----------------------------------------------------------------------===//

def UseChannelsLast : Pass<"graft-use-channels-last", "::mlir::func::FuncOp"> {
  let summary = "Make a convolution a linear layer on a view of its windows";
  let description = [{
    With channels innermost, the product's kernel reads whole vectors straight
    from the input. The elementwise ops, concatenations and reductions that
    follow keep that order, so that the next convolution finds it. One with
    groups is left.
  }];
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
    Each kernel is a private function with one result and a `graft.kernel`
    emitter. A product or attention takes the elementwise ops that follow it.
    Any other op joins the kernel that reads it, if that reads it at one index;
    views join every kernel that reads them. A value is stored instead where
    the index has grown very long, or the kernel has hundreds of inputs.
  }];
  let options = [Option<"forGpu", "for-gpu", "bool", "false",
    "Repeat the norm of a vector in each matrix product that reads it">];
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

//===----------------------------------------------------------------------===//
// CPU
//===----------------------------------------------------------------------===//

defvar CpuArch = Option<"arch", "arch", "std::string", "\"native\"",
                        "The processor, as LLVM names it, or 'native'">;

defvar KernelDialects = [
  "::graft::GraftDialect", "::graft::plan::PlanDialect",
  "::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect",
  "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
  "::mlir::vector::VectorDialect"];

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
    of pointers and sizes, and a range of the tasks that threads share out.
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

defvar GpuArch =
    Option<"arch", "arch", "std::string", "\"sm_80\"", "The GPU architecture">;

def SplitReductions : Pass<"graft-split-reductions", "::mlir::func::FuncOp"> {
  let summary = "Make few long reductions many short ones, and one over those";
  let description = [{
    Otherwise a few blocks would do all the work. Attention with few queries and
    many keys is split likewise.
  }];
  let dependentDialects = ["::graft::GraftDialect"];
}

def EmitGpu : Pass<"graft-emit-gpu", "::mlir::ModuleOp"> {
  let summary = "Write each kernel as a `gpu.func`";
  let description = [{
    The code goes into the `gpu.module` `@kernels`. Each kernel takes bare
    pointers and the values of the symbols that it uses.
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
