//===- AssembleCuda.cpp - Compile the kernels to PTX and a cubin ----------===//

#include "Ptxas.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Dialect/Plan/Plan.h"
#include "graft/Target/Hardware.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

namespace graft {
#define GEN_PASS_DEF_ASSEMBLECUDA
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static bool isToolkit(StringRef root) {
  return llvm::sys::fs::can_execute(root + "/bin/ptxas") &&
         llvm::sys::fs::exists(root + "/nvvm/libdevice/libdevice.10.bc");
}

/// Looks where the variables and `PATH` point, then in /usr/local/cuda and
/// beside this program.
static std::string findToolkit() {
  namespace sys = llvm::sys;
  SmallVector<std::string> roots;
  for (StringRef name : {"GRAFT_CUDA_TOOLKIT", "CUDA_HOME", "CUDA_PATH"})
    if (std::optional<std::string> value = sys::Process::GetEnv(name))
      roots.push_back(*value);
  if (llvm::ErrorOr<std::string> ptxas = sys::findProgramByName("ptxas"))
    roots.push_back(
        sys::path::parent_path(sys::path::parent_path(*ptxas)).str());
  roots.emplace_back("/usr/local/cuda");
  std::string program = sys::fs::getMainExecutable(nullptr, nullptr);
  // `./dev setup` links the wheels' folder here.
  roots.push_back((sys::path::parent_path(program) + "/../cuda").str());
  auto *found = llvm::find_if(roots, isToolkit);
  return found == roots.end() ? "" : *found;
}

SmallVector<std::string> graft::getCudaToolkitFiles() {
  std::string root = findToolkit();
  return {root + "/bin/ptxas", root + "/nvvm/libdevice/libdevice.10.bc"};
}

static Location findLine(Location location) {
  auto line = location->findInstanceOf<FileLineColLoc>();
  if (!line)
    return UnknownLoc::get(location.getContext());
  // ptxas has no escape for a quotation mark.
  std::string file = line.getFilename().str();
  llvm::replace(file, '"', '?');
  return FileLineColLoc::get(location.getContext(), file, line.getLine(),
                             line.getColumn());
}

namespace {
struct AssembleCuda : graft::impl::AssembleCudaBase<AssembleCuda> {
  using Base::Base;

  /// Gives each op one source line, which the PTX and the cubin then record.
  LogicalResult addLines(gpu::GPUModuleOp code) {
    DenseMap<Location, LocationAttr> lines;
    code.walk([&](Operation *op) {
      LocationAttr &line = lines[op->getLoc()];
      if (!line)
        line = findLine(op->getLoc());
      op->setLoc(line);
    });
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
        {LLVM::DIEmissionKind::DebugDirectivesOnly}));
    return runPipeline(passes, getOperation());
  }

  LogicalResult assemble() {
    Location location = getOperation().getLoc();
    auto code = getOperation().lookupSymbol<gpu::GPUModuleOp>(kKernelModule);
    if (!code)
      return emitError(location, "expected the output of graft-emit-gpu");
    std::string asked = getArch(getOperation(), kCudaTarget, arch);
    llvm::Expected<const Gpu &> hardware = Gpu::get(asked);
    if (!hardware)
      return emitError(location, llvm::toString(hardware.takeError()));
    if (auto name = code->getAttrOfType<StringAttr>(plan::kArch)) {
      llvm::Expected<const Gpu &> emitted = Gpu::get(name);
      if (!emitted)
        return emitError(location, llvm::toString(emitted.takeError()));
      if (!hardware->hasInstructionsOf(*emitted))
        return emitError(location, "the kernels were emitted for ")
               << name.getValue() << ", whose instructions " << asked
               << " lacks";
    }
    std::string root = toolkit.empty() ? findToolkit() : toolkit;
    if (!isToolkit(root))
      return emitError(
          location, "compiling for CUDA needs ptxas and libdevice: install "
                    "the CUDA toolkit and set CUDA_HOME, or run 'pip install "
                    "nvidia-cuda-nvcc nvidia-nvvm'");

    if (failed(addLines(code)))
      return failure();
    OpBuilder builder(code);
    auto target = NVVM::NVVMTargetAttr::get(
        &getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda",
        hardware->getName(), "+ptx" + std::to_string(hardware->ptxVersion));
    gpu::TargetOptions options(root, {}, {}, {},
                               gpu::CompilationTarget::Assembly);
    std::optional<SmallVector<char, 0>> text =
        cast<gpu::TargetAttrInterface>(target).serializeToObject(code, options);
    if (!text)
      return failure();
    std::string ptx = StringRef(text->data(), text->size()).rtrim('\0').str();
    llvm::Expected<std::string> cubin =
        runPtxas(root + "/bin/ptxas", hardware->getName(), ptx);
    if (!cubin)
      return emitError(location, llvm::toString(cubin.takeError()));
    auto makeObject = [&](gpu::CompilationTarget format, StringRef bytes) {
      return gpu::ObjectAttr::get(target, format, builder.getStringAttr(bytes));
    };
    gpu::BinaryOp::create(
        builder, location, kKernelModule, nullptr,
        ArrayRef<Attribute>{makeObject(gpu::CompilationTarget::Binary, *cubin),
                            makeObject(gpu::CompilationTarget::Assembly, ptx)});
    code.erase();
    return success();
  }

  void runOnOperation() override {
    if (failed(assemble()))
      signalPassFailure();
  }
};
} // namespace
