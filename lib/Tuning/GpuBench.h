//===- GpuBench.h - Times kernels on a GPU or its simulator -----*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_GPUBENCH_H
#define GRAFT_LIB_TUNING_GPUBENCH_H

#include "GpuTrial.h"

namespace graft::tuning {

class GpuBench : public Bench {
public:
  /// Reports an error, and gives null, if there is no GPU of that architecture.
  /// With no `arch`, it is the module's.
  static std::unique_ptr<GpuBench>
  open(mlir::ModuleOp module, llvm::StringRef target, llvm::StringRef arch);
  /// Empty if there is no GPU.
  static std::string describeHardware(llvm::StringRef target);
  static void getDependentDialects(mlir::DialectRegistry &registry);

  GpuBench(llvm::StringRef target, std::string arch, size_t weightBytes);

  std::string describe() const override { return description; }
  mlir::FailureOr<llvm::SmallVector<Variant>>
  compile(llvm::ArrayRef<Request> requests) override;
  std::unique_ptr<Trial> prepare(const Subject &subject) override;

  Repetition chooseRepetition(mlir::func::FuncOp round) const;
  /// Compiles each harness apart, and all at once. One that fails has no code.
  llvm::SmallVector<Variant>
  compile(llvm::ArrayRef<mlir::OwningOpRef<mlir::ModuleOp>> harnesses,
          llvm::ArrayRef<GraftDelegate> delegates) const;
  GpuMemory &getMemory() { return memory; }

private:
  bool isSimulated;
  std::string arch, description;
  size_t weightBytes;
  GpuMemory memory;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_GPUBENCH_H
