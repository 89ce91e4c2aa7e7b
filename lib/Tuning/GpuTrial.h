//===- GpuTrial.h - Runs harnesses through the runtime ----------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_GPUTRIAL_H
#define GRAFT_LIB_TUNING_GPUTRIAL_H

#include "GpuMemory.h"
#include "Harness.h"
#include "graft-c/Delegate.h"

namespace graft::tuning {

/// A compiled harness.
struct GpuCode : Code {
  std::unique_ptr<GraftProgram, decltype(&graftProgramDestroy)> program{
      nullptr, graftProgramDestroy};
  std::vector<GraftDelegate> delegates;
};

/// It runs the harnesses of all rounds that have one signature. The runtime
/// replays each as a CUDA graph, as it does a model. A time is that of a round.
class GpuTrial : public Trial {
public:
  GpuTrial(mlir::func::FuncOp round, const Repetition &repetition,
           GpuMemory &gpu);

private:
  /// A tensor in the GPU's memory, as many times over as the harness takes it.
  struct Operand {
    char *getCopy(int64_t copy) const;

    mlir::Type element;
    size_t bytes;
    int64_t copies;
    llvm::SmallVector<int64_t> sizes, strides;
    std::shared_ptr<void> memory;
  };
  struct Loaded {
    std::unique_ptr<GraftInstance, decltype(&graftInstanceDestroy)> instance{
        nullptr, graftInstanceDestroy};
    bool isRecorded = false;
  };

  void addOperand(mlir::Type type, const Shape &strides, size_t bytes,
                  int64_t copies);
  void fillInputs(int64_t bound) override;
  bool runFromStart(const Code &code) override;
  double run(const Code &code, int64_t count) override;
  /// Notes a fault. An index out of range is none.
  bool succeeds(GraftStatus status);
  /// Runs so many times and waits, loading the code if need be.
  bool runAndWait(const Code &code, int64_t count);

  GpuMemory &gpu;
  std::vector<int64_t> symbols;
  /// The arguments, and then the results that replace none.
  std::vector<Operand> operands;
  size_t numArguments;
  /// Which of them holds each result.
  std::vector<size_t> holders;
  std::vector<GraftTensor> inputs;
  GraftCall call{};
  /// These go before the memory that they use.
  llvm::DenseMap<const Code *, Loaded> loaded;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_GPUTRIAL_H
