//===- AssembleCuda.cpp - Compile the kernels to PTX and a cubin ----------===//

#include "GpuEmitter.h"
#include "Ptxas.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Toolchain.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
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

/// The first version of PTX, from 7.8 on, that knows the architecture. The most
/// drivers accept that.
static std::optional<StringRef> getPtxFeature(StringRef arch) {
  static const std::pair<StringRef, StringRef> versions[] = {
      {"sm_75", "+ptx78"},  {"sm_80", "+ptx78"},  {"sm_86", "+ptx78"},
      {"sm_87", "+ptx78"},  {"sm_89", "+ptx78"},  {"sm_90", "+ptx78"},
      {"sm_100", "+ptx86"}, {"sm_103", "+ptx88"}, {"sm_110", "+ptx90"},
      {"sm_120", "+ptx87"}, {"sm_121", "+ptx88"}};
  for (auto [known, feature] : versions)
    if (known == arch)
      return feature;
  return std::nullopt;
}

namespace {
struct AssembleCuda : graft::impl::AssembleCudaBase<AssembleCuda> {
  using Base::Base;

  LogicalResult assemble() {
    Location location = getOperation().getLoc();
    auto code = getOperation().lookupSymbol<gpu::GPUModuleOp>(kKernelModule);
    if (!code)
      return emitError(location, "expected the output of graft-emit-gpu");
    std::optional<StringRef> feature = getPtxFeature(arch);
    if (!feature)
      return emitError(location, "'")
             << arch
             << "' is no supported GPU architecture; those are sm_75, "
                "80, 86, 87, 89, 90, 100, 103, 110, 120 and 121";
    if (auto emitted = code->getAttrOfType<StringAttr>(plan::kArch);
        emitted && GpuFeatures(emitted).hasAmpereInstructions &&
        !GpuFeatures(arch).hasAmpereInstructions)
      return emitError(location, "the kernels were emitted for ")
             << emitted.getValue() << ", whose instructions " << arch
             << " lacks";
    std::string root = toolkit.empty() ? findToolkit() : toolkit;
    if (!isToolkit(root))
      return emitError(
          location, "compiling for CUDA needs ptxas and libdevice: install "
                    "the CUDA toolkit and set CUDA_HOME, or run 'pip install "
                    "nvidia-cuda-nvcc nvidia-nvvm'");

    OpBuilder builder(code);
    auto target = NVVM::NVVMTargetAttr::get(
        &getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda", arch, *feature);
    gpu::TargetOptions options(root, {}, {}, {},
                               gpu::CompilationTarget::Assembly);
    std::optional<SmallVector<char, 0>> text =
        cast<gpu::TargetAttrInterface>(target).serializeToObject(code, options);
    if (!text)
      return failure();
    std::string ptx = StringRef(text->data(), text->size()).rtrim('\0').str();
    llvm::Expected<std::string> cubin =
        runPtxas(root + "/bin/ptxas", arch, ptx);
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
