//===- Trial.h - Runs the variants of one kernel ----------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_TRIAL_H
#define GRAFT_LIB_TUNING_TRIAL_H

#include "TestData.h"
#include "Variants.h"
#include "graft/Dialect/Graft/IR/Signature.h"

#include <chrono>

namespace graft::tuning {

class Stopwatch {
public:
  double getSeconds() const {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

/// What all trials of one module share.
struct Session {
  double getSecondsLeft() const { return seconds - clock.getSeconds(); }
  bool isOver() const { return getSecondsLeft() <= 0; }

  double seconds;
  unsigned threads;
  WeightStream weights;
  Stopwatch clock;
};

/// A kernel, and how the programs use it.
struct Subject {
  mlir::func::FuncOp kernel;
  /// How many launches it has outside the initializers.
  int64_t launches = 0;
  /// The arguments that are a model's state, or follow from that alone.
  llvm::BitVector weights;
};

/// The bytes from an argument's first element to its last, at typical sizes.
size_t getArgumentBytes(mlir::func::FuncOp kernel, unsigned argument);

/// Operands of typical sizes, on which the runtime's own queue runs variants.
class Trial {
public:
  /// Runs `reference`, whose results the other variants must give. The error
  /// says why the kernel cannot be measured.
  static llvm::Expected<Trial>
  begin(const Subject &subject, const Variant &reference, Session &session);

  bool givesSameResults(const Variant &variant);
  /// The seconds of one launch, as the mean of enough to be measured.
  double time(const Variant &variant) { return run(variant, repeats); }

private:
  struct Input {
    mlir::Type element;
    size_t bytes;
    /// Without memory for a weight, which comes from the stream.
    Buffer buffer;
  };

  Trial(const Subject &subject, Session &session);
  bool findValidInputs(mlir::func::FuncOp kernel, const Variant &reference);
  /// Whether all indices were in range.
  bool runFromStart(const Variant &variant);
  double run(const Variant &variant, int64_t launches);

  Session &session;
  SymbolRanges ranges;
  std::vector<Input> inputs;
  std::vector<Buffer> results, expected;
  int32_t status = 0;
  int64_t repeats = 1;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_TRIAL_H
